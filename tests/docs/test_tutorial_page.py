"""The commands of docs/tutorial.md, in one shell, print what the page shows."""

import re

import psutil
import pytest
from harness import SOURCE, eventually

PAGE = (SOURCE / "docs/tutorial.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE, re.DOTALL)
BETWEEN = "-- the next step --"
AWAIT_BACKGROUND = """
runs() {
  python -c 'import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))' \\
    .git/ontoref-hooks/state.db "SELECT count(*) FROM ledger WHERE kind = 'run'"
}
await_run() {
  for attempt in $(seq 600); do
    [ "$(runs)" = "$1" ] || return 0
    sleep 0.2
  done
  return 1
}
"""


def at_work_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(folder))]


@pytest.mark.parametrize("waits", [False, True], ids=["at once", "after the background, as for a reader"])
def test_each_step_prints_what_the_page_shows(project, waits):
    script = "exec 2>&1; set -e\n" + f"echo '{BETWEEN}'\n".join(commands for commands, _ in STEPS)
    if waits:
        awaited_edit = r'before=$(runs); \g<0>; await_run "$before"'
        script = AWAIT_BACKGROUND + re.sub(r"^edit '.*", awaited_edit, script, flags=re.MULTILINE)
    printed = project.sh(script, cwd=project.scratch).stdout.split(f"{BETWEEN}\n")

    assert sum(bool(shown) for _, shown in STEPS) == PAGE.count("```text")
    for (commands, shown), text in zip(STEPS, printed, strict=True):
        pieces = re.split(r"\s*…\s*", shown.strip())
        assert re.search(".*".join(map(re.escape, pieces)), text, re.DOTALL), f"{commands}\n{text}"
    eventually(lambda: not at_work_in(project.scratch))
