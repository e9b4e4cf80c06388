- id: ontoref-hook
  name: ontoref-hook
  description: Pay the contracts that are priced at Commit.
  language: python
  # The hook's own environment moves to the end of PATH, so that a contract's `python` is the project's.
  # A program that cannot even print its help has failed to start, and that refuses no commit.
  entry: >-
    sh -c 'PATH="${PATH#*:}:${PATH%%:*}"; unset VIRTUAL_ENV;
    ontoref-hook pay --at Commit "$@" && exit; status=$?;
    ontoref-hook pay --help >/dev/null 2>&1 && exit $status;
    echo "[cannot-run] ontoref-hook cannot be started, so this commit is not checked." >&2' sh
  # It asks git for the staged paths itself, since a deletion makes contracts due too.
  pass_filenames: false
  always_run: true
  # A commit that passes may still have notices.
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
