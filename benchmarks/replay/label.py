"""`python -m benchmarks.replay.label`: draw the edits, and let each project's own tests say which are bugs.

An edit is a bug once tests are seen to pass without it and to fail with it. The hook has no part in that.

A library's edit is harmless if the whole suite passes with it. An application's suite is too slow for that, so only a
few tests are tried: those that share rare words with the edit's place. A mutation that they do not catch is left out.
The applications' sets therefore lack the bugs that only a distant test catches, and they flatter any ranking that goes
by names, as the hook's does without a record. Their harmless edits are rewrites that cannot change behaviour.

It goes on from the labels that are there. To make them all again, delete labels/*.json first.
"""

import argparse
import itertools
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import asdict

from .. import stage
from . import cases, edits, likely, mutations
from .cases import LabelledHunk, LabelledMutation
from .mutations import Mutation
from .projects import PROJECTS, Project, must, prepare

_TRIED_FOR_A_HUNK = {"pytest": 25, "vitest": 4}
_TRIED_FOR_A_MUTATION = {"pytest": 6, "django": 3, "jest": 2}  # functions, classes and files
_ROUNDS = 10  # each has a bug in a central file and one in another
_ROUNDS_WITH_A_REWRITE = {0: True, 2: False, 5: True, 7: False}  # and whether it is in a central file
# An edit can make a test loop for ever. The limits are on processor time, so a busy machine changes no label.
_SECONDS_FOR_A_HUNK, _SECONDS_FOR_A_MUTATION = 600, 30
_STOP_AT_FAILURE = {"pytest": "--exitfirst", "django": "--failfast", "vitest": "--bail=1", "jest": "--bail"}
_FAILED = re.compile(r"^(?:FAILED|ERROR|SUBFAILED.*?| ?FAIL ?) (\S+\.(?:py|ts)[^\s[]*)", re.MULTILINE)
_FAILED_IN_DJANGO = re.compile(r"^(?:FAIL|ERROR): (test\w*) \(([\w.]+)\)", re.MULTILINE)
_KILLED = "the run is killed"


def _limited(argv: Sequence[str], seconds: int) -> list[str]:
    return ["sh", "-c", f'ulimit -t {seconds}; ulimit -d 6000000; exec "$@"', "sh", *argv]


def _first_failure(project: Project, root: Path, tests: Sequence[str]) -> str | None:
    """Run the tests, and return the name of the first that fails, or else a word on how the run failed."""
    seconds = _SECONDS_FOR_A_HUNK if project.earlier else _SECONDS_FOR_A_MUTATION
    argv = _limited([*project.suite, *tests, _STOP_AT_FAILURE[project.runner]], seconds)
    if project.runner == "jest":
        argv.append("--runInBand")
    if project.runner == "pytest":
        argv += ["--assert=plain", "--tb=no"]
    env = os.environ | {"NO_COLOR": "1"}
    done = subprocess.run(argv, cwd=root, env=env, input="", capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return None
    if named := _FAILED_IN_DJANGO.search(done.stderr):
        return f"{named[2]}.{named[1]}"
    if named := _FAILED.search(done.stdout + done.stderr):
        return named[1]
    if done.returncode < 0:
        return _KILLED
    return f"the run of {tests[0]} ends with status {done.returncode}"


# A library


def _label_hunks(project: Project, root: Path, cache: Path) -> Iterator[LabelledHunk]:
    labelled, tests = cases.read(project, LabelledHunk), likely.Tests(project, root)
    for edit in itertools.islice(edits.draw(project, cache), len(labelled), project.edits):
        before, after = edits.texts(edit, project, cache)
        lines = before.splitlines()
        outer = [line for line in lines[: edit.start + 4] if line.startswith(("def ", "class ", "export "))][-1:]
        likeliest = tests.likeliest(edit.path, "".join(outer), " ".join(lines[edit.start : edit.end]))
        fails = _judge_hunk(project, root, edit.path, after, likeliest[: _TRIED_FOR_A_HUNK[project.runner]])
        labelled.append(LabelledHunk(**asdict(edit), fails=fails))
        cases.save(project, labelled)
        yield labelled[-1]


def _judge_hunk(project: Project, root: Path, path: str, text: str, likeliest: Sequence[str]) -> str | None:
    """Return a test that the edit breaks. One that fails with it and passes without saves the rest of the whole run."""

    def with_edit(tests: Sequence[str]) -> str | None:
        with edits.written(root / path, text):
            return _first_failure(project, root, tests)

    if (failure := with_edit(likeliest)) and not _first_failure(project, root, likeliest):
        return failure
    if _doctests_fail(project, root, path, text):
        return "the doctests"
    failure = with_edit(project.tests)
    if not failure or (with_edit([failure]) == failure and not _first_failure(project, root, [failure])):
        return failure
    if unedited := _first_failure(project, root, project.tests):
        raise SystemExit(f"{project.name} fails with no edit: {unedited}")
    return with_edit(project.tests)


def _doctests_fail(project: Project, root: Path, path: str, text: str) -> bool:
    """pytest leaves out what `load_tests` adds to a suite, and that is all that unittest's -k lets through."""
    if not project.loads_doctests:
        return False
    argv = [".venv/bin/python", "-B", "-m", "unittest", "-k", "no method"]
    with edits.written(root / path, text):
        failed = subprocess.run(_limited(argv, _SECONDS_FOR_A_HUNK), cwd=root, capture_output=True).returncode != 0
    if failed:
        must(*argv, cwd=root)
    return failed


# An application


class _BugFinder:
    def __init__(self, project: Project, root: Path) -> None:
        self._project, self._root = project, root
        self._tests = likely.Tests(project, root)
        self._passes: dict[tuple[str, ...], bool] = {}  # with no edit

    def bugs(self, central: bool, first: int) -> Iterator[LabelledMutation]:
        """Yield the mutations that are seen to break a test, from the draw numbered `first`."""
        drawn = enumerate(mutations.draw(self._project, self._root, central=central, harmless=False))
        for number, mutation in itertools.islice(drawn, first, None):
            if fails := self._broken_by(mutation):
                yield LabelledMutation(**asdict(mutation), fails=fails, draw=number)
            else:
                print(f"{mutation.path}  {mutation.within}: left out", flush=True)

    def _broken_by(self, mutation: Mutation) -> str | None:
        project, root = self._project, self._root
        before, after = mutation.texts(root)
        around = before.encode()[max(0, mutation.start - 200) : mutation.end + 200].decode(errors="ignore")
        tried = self._tests.likeliest(mutation.path, mutation.within, around)
        tried = tried[: _TRIED_FOR_A_MUTATION[project.runner]]
        if project.runner == "pytest":  # loading a file costs more than running a test
            files = list(dict.fromkeys(test.partition("::")[0] for test in tried))
            tried = [test for test in tried if test.partition("::")[0] in files[:2]]
        with edits.written(root / mutation.path, after):
            failure = _first_failure(project, root, tried)
        if failure in (None, _KILLED):
            return None
        # Files of jest share nothing, so the one that failed can be tried alone.
        again = (failure,) if failure in tried and project.is_node else tuple(tried)
        if again not in self._passes:
            self._passes[again] = _first_failure(project, root, again) is None
        return failure if self._passes[again] else None


def _label_mutations(project: Project, root: Path) -> Iterator[LabelledMutation]:
    finder = _BugFinder(project, root)
    by_kind: dict[tuple[bool, bool], list[LabelledMutation]] = {kind: [] for kind in _kinds()}
    for each in cases.read(project, LabelledMutation):
        by_kind[each.path.startswith(project.central), each.fails is None].append(each)

    wanted: Counter[tuple[bool, bool]] = Counter()
    for kind in _kinds():
        wanted[kind] += 1
        (central, harmless), found = kind, by_kind[kind]
        if len(found) >= wanted[kind]:
            continue
        first = found[-1].draw + 1 if found else 0
        if harmless:
            rewrites = mutations.draw(project, root, central=central, harmless=True)
            rewrite = next(itertools.islice(rewrites, first, None))
            found.append(LabelledMutation(**asdict(rewrite), fails=None, draw=first))
        else:
            found.append(next(finder.bugs(central, first)))
        cases.save(project, _mixed(by_kind))
        yield found[-1]


def _mixed(by_kind: Mapping[tuple[bool, bool], Sequence[LabelledMutation]]) -> list[LabelledMutation]:
    """Return the edits in the order of `_kinds`."""
    left = {kind: list(found) for kind, found in by_kind.items()}
    return [left[kind].pop(0) for kind in _kinds() if left[kind]]


def _kinds() -> list[tuple[bool, bool]]:
    """Return whether each edit is central, and whether it is harmless. Any first few are a fair sample."""
    kinds = []
    for round in range(_ROUNDS):
        kinds += [(True, False), (False, False)]
        if round in _ROUNDS_WITH_A_REWRITE:
            kinds.append((_ROUNDS_WITH_A_REWRITE[round], True))
    return kinds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    stage.add_cache_option(parser)
    options = parser.parse_args()
    cache = options.cache
    for project in map(PROJECTS.get, options.projects):
        root = prepare(project, cache)
        labelling = _label_hunks(project, root, cache) if project.earlier else _label_mutations(project, root)
        for edit in labelling:
            print(f"{edit.path}  {edit.fails or 'harmless'}", flush=True)


if __name__ == "__main__":
    main()
