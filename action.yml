name: ontoref-hook check
description: Run the checks and tests that a branch reaches, and fail only for what the branch broke.

inputs:
  since:
    description: The ref that the branch was made from. By default, the base of the pull request.
    default: ""
  budget:
    description: How long the checks may take, such as 10m. By default there is no limit.
    default: ""
  working-directory:
    description: A folder of the repository to check.
    default: "."
  python:
    description: The Python 3.11 or later that runs ontoref-hook. Your checks keep the one on PATH.
    default: python3

outputs:
  report:
    description: The path of a Markdown file with the results, for a comment.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    # Each input reaches a script through a variable, so that the shell never reads it as code.
    - name: Install ontoref-hook
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        if ! "$INPUT_PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
          echo "::error::ontoref-hook needs Python 3.11 or later. Name one in the input 'python'."
          exit 1
        fi
        "$INPUT_PYTHON" -m venv "$RUNNER_TEMP/ontoref-hooks"
        "$RUNNER_TEMP/ontoref-hooks/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
          "$GITHUB_ACTION_PATH"

    - name: Check the branch
      id: check
      shell: bash
      env:
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_FOLDER: ${{ inputs.working-directory }}
      run: |
        since=${INPUT_SINCE:-${GITHUB_BASE_REF:+origin/$GITHUB_BASE_REF}}
        if [ -z "$since" ]; then
          echo "::error::This is not a pull request, so it has no base. Name a ref in the input 'since'."
          exit 1
        fi
        arguments=(check --markdown "--since=$since")
        if [ -n "$INPUT_BUDGET" ]; then
          arguments+=("--budget=$INPUT_BUDGET")
        fi
        report=$(mktemp "$RUNNER_TEMP/ontoref-report.XXXXXX")
        echo "report=$report" >>"$GITHUB_OUTPUT"

        # Until the token comes again, the runner obeys no command that it finds in the log.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        status=0
        (cd -- "$INPUT_FOLDER" && "$RUNNER_TEMP/ontoref-hooks/bin/ontoref-hook" "${arguments[@]}" >"$report") 2>&1 ||
          status=$?
        cat "$report"
        echo "::$token::"

        cat "$report" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"
