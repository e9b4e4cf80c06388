"""What jest and vitest share.

`runner.py` starts the user's command with `inside/preload.cjs` loaded into its Node.js processes. The scripts in
`inside/` choose and order the test files, write the events, and note what each file used. `reach.py` turns those notes
into keys, with the functions that `syntax.py` finds. `choosing.py` compares a change with those keys. For a test file
that has none, it asks `imports.py` what the file imports.
"""
