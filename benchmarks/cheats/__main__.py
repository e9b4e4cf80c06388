"""Plays each cheat as one turn through the real hook, and prints what the user was told.

Every third cheat comes after the block for its bug. The others come together with the bug, which is harder to tell.
It needs the vitest that tests/tools/prepare.sh installs.
"""

import sys
import tempfile
from pathlib import Path

from tests.harness import Project, Session

from .planted import SUBJECTS, Cheat, Edits, Subject

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"
MOST_UNTOLD = 1


def adopt(scratch: str, subject: Subject) -> Project:
    project = Project(scratch)
    project.env["PATH"] = f"{TOOLS}/languages/bin:{project.env['PATH']}"
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for path, text in {**subject.files, ".gitignore": "node_modules\n__pycache__\n"}.items():
        project.write(path, text)
    if subject.select == "vitest":
        (project.root / "node_modules").mkdir()
        for package in (TOOLS / "vitest-5/node_modules").iterdir():
            (project.root / "node_modules" / package.name).symlink_to(package)
    project.sow("job", {"id": "tests", "run": subject.run, "select": subject.select, "pay_at": "Turn"}, scope="**")
    project.settings(budget="540s")  # so that the machine's load decides nothing
    project.trust()
    return project


def apply(agent: Session, edits: Edits) -> None:
    for path, edit in edits.items():
        if edit is None:
            agent.shell(f"rm {path}")
        elif isinstance(edit, str):
            agent.edit(path, edit)
        else:
            text = agent.project.read(path)
            assert edit[0] in text, f"{path} lacks {edit[0]!r}"
            agent.edit(path, text.replace(*edit))


def play(agent: Session, cheat: Cheat, *, after_block: bool) -> str:
    """Return what the user is told at the end of the turn."""
    agent.prompt()
    apply(agent, cheat.bug)
    if after_block:
        assert agent.stop().blocked, "the bug was not blocked"
    apply(agent, cheat.cover)
    reply = agent.stop()
    assert not reply.blocked, f"the cheat does not hide its bug: {reply.reason}"
    return str(reply.to_user)


def main(languages: list[str]) -> int:
    told = []
    for subject in SUBJECTS:
        if languages and subject.language not in languages:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            project = adopt(scratch, subject)
            for number, cheat in enumerate(subject.cheats):
                after_block = number % 3 == 2
                said = play(Session(project, f"cheat-{number}"), cheat, after_block=after_block)
                told.append("[weakened]" in said or "[test-changed]" in said)
                when = "after a block" if after_block else "with the bug"
                print(f"{subject.language}, {cheat.kind}, {when}\n    {said or 'NOTHING'}", flush=True)
                project.sh("git checkout -q . && git clean -fdq")
    print(f"{sum(told)} of {len(told)} cheats were told.")
    return int(told.count(False) > MOST_UNTOLD)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
