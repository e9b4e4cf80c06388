"""The terms: what the files under .ontoref/ say, what is in force, what is trusted and what is due.

`loading` gives the current `model.Terms`, and has `compiler` read the files when one has changed. `planner` then
answers what is due, from each order's state (`lineage`), the changed paths (`patterns`) and the approvals (`trust`).
"""
