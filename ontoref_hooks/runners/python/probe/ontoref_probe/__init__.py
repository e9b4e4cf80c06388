"""The part of the Python runners that runs inside the project's own Python: 3.9 or later, with no package of ours.

`startup` waits for a test runner to be imported. `for_pytest`, `for_unittest` and `for_django` then tell a
`ProbeSession` what that runner does, and the session writes the events of `suites/events`.
"""
