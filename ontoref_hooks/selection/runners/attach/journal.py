"""The orders that a script is given, the journal that it keeps, and the report that is made of it."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from ...model import Ended, Job, Launch, Purpose, Report, Result, Status, Steps, Suite, file_of

SCRIPTS = Path(__file__).parent
_MESSAGE = 2000  # characters
_WORST_FIRST = [Status.FAILED, Status.PASSED, Status.SKIPPED]


class Orders(msgspec.Struct, frozen=True):
    """Paths are absolute. To Go, a test file is a package's folder."""

    runner: str
    purpose: Purpose
    journal: str
    files: list[str]  # best first
    names: list[str]  # if there are any, only the tests with these names are run
    certain: list[str]  # those of `files` that are run whatever they import
    passed_over: list[str]  # a file that is in neither list is run if the change reaches it
    changed: list[str]
    served: dict[str, str | None]  # where each file's earlier text lies
    tolerated: list[str]
    stop_at_failure: bool


class Line(msgspec.Struct, frozen=True):
    event: Literal["attached", "due", "unreached", "result", "finished", "undone", "problem", "ended"]
    file: str = ""
    name: str = ""  # none: the file as a whole
    status: Status = Status.PASSED
    seconds: float = 0.0
    message: str = ""


def names_of(tests: Iterable[str]) -> list[str]:
    """None if one of them is a whole file, since a runner has one filter for all of its files."""
    names = [test.partition("::")[2] for test in tests]
    return list(dict.fromkeys(names)) if all(names) else []


def start_of(suite: Suite) -> tuple[str, Path]:
    """The `cd` that the command starts its runner after, if any, and the folder that the runner is then in."""
    found = re.search(r"""(?:^|; )(cd ([\w./@-]+|'[^']+') && )""", suite.run)
    return (found[1], suite.folder / found[2].strip("'")) if found else ("", suite.folder)


def orders_for(suite: Suite, job: Job, known: Iterable[str], certain: Iterable[str]) -> Orders:
    """It also writes the served texts where a script can read them."""
    root = suite.root.resolve()
    files = dict.fromkeys(map(file_of, job.targets))
    searching = job.purpose is Purpose.SEARCH and bool(job.edits)
    failed_last = [file_of(target) for target in job.targets if "::" in target]
    served: dict[str, str | None] = {}
    for number, (path, text) in enumerate(job.served.items()):
        copy = job.folder / f"earlier-{number}"
        copy.write_bytes(text or b"")
        served[str(root / path)] = None if text is None else str(copy)
    return Orders(
        runner=suite.runner,
        purpose=job.purpose,
        journal=str(job.folder / "journal"),
        files=[str(root / file) for file in files if job.served.get(file, b"") is not None],
        names=names_of(job.targets) if job.purpose is Purpose.REPEAT else [],
        certain=[str(root / file) for file in ([*failed_last, *certain] if searching else files)],
        passed_over=[str(root / file) for file in {*known, *map(file_of, job.done)} if file not in files],
        changed=[str(root / edit.path) for edit in job.edits] if searching else [],
        served=served,
        tolerated=[f"{root / file_of(test)}::{test.partition('::')[2]}" for test in job.tolerated],
        stop_at_failure=job.purpose is Purpose.SEARCH and job.most_failures is not None,
    )


def shadowing(program: str, script: str, env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """An environment in which shell text runs in place of a program, with the real one's path in `$real`."""
    shims = folder / "bin"
    shims.mkdir()
    search = f'for dir in $PATH; do real=$dir/{program}; [ -x "$real" ] && [ -f "$real" ] && ! [ "$real" -ef "$0" ]'
    missing = f"echo '{program}: not found' >&2; exit 127"
    (shims / program).write_text(f"#!/bin/sh\nset -f; IFS=:\n{search} && {{ {script}; }}; done\n{missing}\n")
    (shims / program).chmod(0o700)
    return {**env, "PATH": f"{shims}{os.pathsep}{env.get('PATH', os.defpath)}"}


def follow(suite: Suite, job: Job, orders: Orders, env: Mapping[str, str]) -> Steps[Report]:
    if job.purpose is not Purpose.WHOLE and not orders.files:
        return Report()
    given = job.folder / "orders.json"
    given.write_bytes(msgspec.json.encode(orders))
    ended = yield Launch(("/bin/sh", "-c", suite.run), {**env, "ONTOREF_HOOK_ORDERS": str(given)}, job.seconds)
    return report(suite, job, list(_read(Path(orders.journal), suite.root.resolve())), ended)


def _read(journal: Path, root: Path) -> Iterator[Line]:
    text = journal.read_text(errors="replace") if journal.exists() else ""
    for written in text.split("\n")[:-1]:  # what follows the last newline was cut short
        line = msgspec.json.decode(written, type=Line)
        yield msgspec.structs.replace(line, file=os.path.relpath(line.file, root)) if line.file else line


def report(suite: Suite, job: Job, lines: Sequence[Line], ended: Ended) -> Report:
    def files(event: str) -> list[str]:
        return [line.file for line in lines if line.event == event]

    results = _results(lines)
    complete = len(files("attached")) == len(files("ended")) > 0
    finished = set(files("finished"))
    if job.purpose is Purpose.REPEAT:
        results, left = _repeated(job, results, finished if complete else ())
    else:
        # The command may hold a second runner, so only its success shows that a target is in no runner's care.
        due = [*(() if complete and ended.status == 0 else map(file_of, job.targets)), *files("due")]
        settled = {*finished, *files("unreached")}
        left = [file for file in dict.fromkeys(due) if file not in settled]
    problems = [line.message for line in lines if line.event == "problem"]
    attached = bool(files("attached")) or ended.cut_at_once
    if not attached:
        problems.append(f"{shlex.quote(suite.run)} started no {suite.runner} that selection can attach to")
    elif ended.status is not None and not complete:
        last = " ".join(ended.output.split())[-200:]
        problems.append(f"{suite.runner} ended early, with status {ended.status}: {last}")
    return Report(
        results=tuple(results.values()),
        left=tuple(left),
        problem=problems[0] if problems else None,
        attached=attached,
        undone=frozenset(files("undone")),
        listed=frozenset(() if job.purpose is Purpose.REPEAT else finished),
    )


def _results(lines: Iterable[Line]) -> dict[str, Result]:
    """Tests that share a name, or that run once for each project, count as one: the worst."""
    results: dict[str, Result] = {}
    for line in lines:
        test = f"{line.file}::{line.name}" if line.name else line.file
        if line.event == "result" and (
            test not in results or _WORST_FIRST.index(line.status) < _WORST_FIRST.index(results[test].status)
        ):
            results[test] = Result(test, line.file, line.status, line.seconds, line.message.strip()[:_MESSAGE])
    return results


def _repeated(job: Job, seen: Mapping[str, Result], finished: Collection[str]) -> tuple[dict[str, Result], list[str]]:
    """A test with no result that is not left will be taken for a new one, so that needs its file's own word."""
    results: dict[str, Result] = {}
    left = []
    for target in job.targets:
        file = file_of(target)
        if file in seen and (target not in seen or seen[target].status is Status.SKIPPED):
            results[target] = msgspec.structs.replace(seen[file], id=target)
        elif target in seen:
            results[target] = seen[target]
        elif file not in finished and job.served.get(file, b"") is not None:
            left.append(target)
        elif target == file:
            results |= {test: result for test, result in seen.items() if result.file == file}
    return results, left
