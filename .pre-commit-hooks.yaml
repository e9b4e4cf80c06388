- id: ontoref-hook
  name: ontoref-hook
  description: Pay the contracts that are priced at Commit.
  language: python
  # The hook's own environment moves to the end of PATH, so that a contract's `python` is the project's.
  entry: sh -c 'PATH="${PATH#*:}:${PATH%%:*}"; unset VIRTUAL_ENV; exec ontoref-hook pay --at Commit "$@"' sh
  # It asks git for the staged paths itself, since a deletion makes contracts due too.
  pass_filenames: false
  always_run: true
  # A commit that passes may still have notices.
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
