"""What jest and vitest share.

`runner` starts the user's command with `inside/preload.cjs` loaded into its Node.js processes. The scripts in `inside/`
choose and order the test files, write the events, and note what each file used. `reach` turns those notes into keys,
with the functions that `syntax` finds. `choosing` compares a change with those keys, and with `imports` where there
are none.
"""
