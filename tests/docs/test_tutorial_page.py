"""The commands of docs/tutorial.md, in one shell, print what the page shows."""

import re

import psutil
import pytest
from harness import SOURCE, eventually

PAGE = (SOURCE / "docs/tutorial.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE, re.DOTALL)
BETWEEN = "-- the next step --"


def at_work_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(folder))]


@pytest.mark.parametrize("pause", [0, 5], ids=["at once", "with time for the background, as a reader leaves"])
def test_each_step_prints_what_the_page_shows(project, pause):
    script = "exec 2>&1; set -e\n" + f"echo '{BETWEEN}'\n".join(commands for commands, _ in STEPS)
    script = re.sub(r"^edit '.*", rf"\g<0>; sleep {pause}", script, flags=re.MULTILINE)
    printed = project.sh(script, cwd=project.scratch).stdout.split(f"{BETWEEN}\n")

    assert sum(bool(shown) for _, shown in STEPS) == PAGE.count("```text")
    for (commands, shown), text in zip(STEPS, printed, strict=True):
        pieces = re.split(r"\s*…\s*", shown.strip())
        assert re.search(".*".join(map(re.escape, pieces)), text, re.DOTALL), f"{commands}\n{text}"
    eventually(lambda: not at_work_in(project.scratch))
