"""`python -m benchmarks.replay.label`: draw the edits, and let each project's whole suite say which are bugs.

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

import msgspec

from . import edits
from .edits import Edit
from .projects import CACHE, PROJECTS, Project, must, prepare

_LABELS = Path(__file__).with_name("labels")
_LIKELIEST = {"pytest": 25, "vitest": 4}
# An edit can make a test loop for ever. The limit is on processor time, so a busy machine changes no label.
_LIMITED = ("sh", "-c", 'ulimit -t 600; ulimit -d 6000000; exec "$@"', "sh")
_FAILED = re.compile(r"^(?:FAILED|ERROR|SUBFAILED.*?| FAIL ) (\S+\.(?:py|ts)[^\s[]*)", re.MULTILINE)


class Case(Edit, frozen=True):
    fails: str | None  # a test that fails with the edit, or None if the whole suite passes


class Labels(msgspec.Struct):
    version: int
    cases: list[Case]


def cases(project: Project) -> list[Case]:
    file = _LABELS / f"{project.name}.json"
    return msgspec.json.decode(file.read_bytes(), type=Labels).cases if file.exists() else []


def _save(project: Project, labelled: Sequence[Case]) -> None:
    lines = b",\n".join(map(msgspec.json.encode, labelled))
    draft = _LABELS / f"{project.name}.draft"
    draft.write_bytes(b'{"version":1,"cases":[\n%s\n]}\n' % lines)
    draft.replace(draft.with_suffix(".json"))


def _first_failure(project: Project, root: Path, tests: Sequence[str]) -> str | None:
    stop = "--bail=1" if project.runner == "vitest" else "--exitfirst"
    # Bytecode is told from its source by size and whole seconds, which two edits can share.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1"}
    argv = [*_LIMITED, *project.suite, stop, *tests]
    done = subprocess.run(argv, cwd=root, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return None
    named = _FAILED.search(done.stdout + done.stderr)
    return named[1] if named else f"the run ends with status {done.returncode}"


def _words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}", text)}


def _tests(project: Project, root: Path) -> dict[str, set[str]]:
    """Whatever can be run alone, with its words."""
    if project.runner == "vitest":
        return {str(file.relative_to(root)): _words(file.read_text()) for file in sorted(root.glob("src/**/*.test.ts"))}
    listed = must(*project.suite, "--collect-only", project.tests, cwd=root).splitlines()
    return {test: _words(test) for test in (line.partition("[")[0] for line in listed if "::" in line)}


def _likeliest(tests: Mapping[str, set[str]], edit: Edit, before: str) -> list[str]:
    """By the rare words that they share with the path, the hunk, and the definition that it lies in."""
    lines = before.splitlines()
    outer = [line for line in lines[: edit.start + 4] if line.startswith(("def ", "class ", "export "))][-1:]
    near, far = _words(" ".join([edit.path, *outer])), _words(" ".join(lines[edit.start : edit.end]))
    uses = Counter(word for words in tests.values() for word in words)
    weights = {word: (10 if word in near else 1) / uses[word] for word in near | far if uses[word]}
    return sorted(tests, key=lambda test: -sum(weights.get(word, 0) for word in tests[test]))


def _doctests_fail(project: Project, root: Path, path: str, text: str) -> bool:
    """pytest leaves out what `load_tests` adds to a suite, and that is all that unittest's -k lets through."""
    if not project.loads_doctests:
        return False
    argv = [".venv/bin/python", "-B", "-m", "unittest", "-k", "no method"]
    with edits.written(root / path, text):
        failed = subprocess.run([*_LIMITED, *argv], cwd=root, capture_output=True).returncode != 0
    if failed:
        must(*argv, cwd=root)
    return failed


def _judge(project: Project, root: Path, path: str, text: str, likeliest: Sequence[str]) -> str | None:
    """A test that the edit breaks. One that fails with it and passes without saves the rest of the whole run."""

    def with_edit(tests: Sequence[str]) -> str | None:
        with edits.written(root / path, text):
            return _first_failure(project, root, tests)

    if (failure := with_edit(likeliest)) and not _first_failure(project, root, likeliest):
        return failure
    if _doctests_fail(project, root, path, text):
        return "the doctests"
    failure = with_edit([project.tests])
    if not failure or (with_edit([failure]) == failure and not _first_failure(project, root, [failure])):
        return failure
    if unedited := _first_failure(project, root, [project.tests]):
        raise SystemExit(f"{project.name} fails with no edit: {unedited}")
    return with_edit([project.tests])


def _label(project: Project, cache: Path) -> Iterator[Case]:
    root, labelled = prepare(project, cache), cases(project)
    tests = _tests(project, root)
    for edit in itertools.islice(edits.draw(project, cache), len(labelled), project.edits):
        before, after = edits.texts(edit, project, cache)
        likeliest = _likeliest(tests, edit, before)[: _LIKELIEST[project.runner]]
        labelled.append(Case(**msgspec.structs.asdict(edit), fails=_judge(project, root, edit.path, after, likeliest)))
        _save(project, labelled)
        yield labelled[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--cache", type=Path, default=CACHE, help="where the projects are installed")
    options = parser.parse_args()
    for name in options.projects:
        for case in _label(PROJECTS[name], options.cache.resolve()):
            print(f"{case.path}:{case.start + 1}  {case.fails or 'harmless'}", flush=True)


if __name__ == "__main__":
    main()
