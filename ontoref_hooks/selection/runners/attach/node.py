"""What vitest and jest share: their files, and the way into a Node.js process."""

import os
import re
import shlex
from collections.abc import Sequence

from ...model import Choice, Edit, Job, Report, Steps, Suite, file_of
from . import journal, ranking

_CODE = re.compile(r"\.([cm]?[jt]sx?|vue|svelte|astro)$")
_TEST = re.compile(r"([./_-]|^)(test|spec)\.[cm]?[jt]sx?$|(^|/)__tests__/.*\.[cm]?[jt]sx?$")
# Code that is loaded by a convention or read as text, so that no import leads to it.
_UNIMPORTED = re.compile(r"(^|/)(__mocks__|(__)?fixtures(__)?|testdata)/|(\.config|\.workspace|rc)\.[cm]?[jt]s$")


def test_files(suite: Suite) -> list[str]:
    """By the usual names. The runner's own config has the last word, once it runs."""
    code = [file for file in suite.files if _CODE.search(file)]
    return [file for file in code if _TEST.search(file)] or code


def choose(suite: Suite, edits: Sequence[Edit]) -> Choice:
    """Only the runner can resolve an import, so the run itself drops the files that the edits do not reach."""
    return Choice(tuple(ranking.best_first(suite, test_files(suite), edits)) if edits else ())


def run(suite: Suite, job: Job) -> Steps[Report]:
    tests = test_files(suite)
    orders = journal.orders_for(suite, job, tests, _reached_without_import(suite, tests, job.edits))
    preload = f"--import={(journal.SCRIPTS / 'preload.mjs').as_uri()}"
    # Either way in can be lost: a script may set NODE_OPTIONS for itself, and yarn starts node by its full path.
    env = journal.shadowing("node", f'exec "$real" {shlex.quote(preload)} "$@"', suite.env, job.folder)
    env["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} {preload}".strip()
    return journal.follow(suite, job, orders, env)


def _reached_without_import(suite: Suite, tests: Sequence[str], edits: Sequence[Edit]) -> Sequence[str]:
    """All of them for data or settings, and those that name a changed script, as one does to start it."""
    if any(edit.input or not _CODE.search(edit.path) or _UNIMPORTED.search(edit.path) for edit in edits):
        return tests
    names = "|".join(re.escape(os.path.basename(edit.path)) for edit in edits)
    named = re.compile(rf"""^(?!.*\b(?:import|from|require)\b(?!\.meta)).*[/"'`](?:{names})\b""", re.MULTILINE)
    return [test for test in tests if named.search(ranking.text_of(suite, test))] if edits else []


def command(suite: Suite, start: Sequence[str], tests: Sequence[str]) -> str:
    cd, folder = journal.start_of(suite)
    files = [os.path.relpath(suite.root / file, folder) for file in dict.fromkeys(map(file_of, tests))]
    # Between a suite's name and its test's, some versions put a space and some " > ".
    names = [
        re.sub(r"[][\\^$.*+?(){}|]", r"\\\g<0>", name).replace(" > ", " (> )?") for name in journal.names_of(tests)
    ]
    arguments = [f"./{file}" if file.startswith("-") else file for file in files]
    return cd + shlex.join([*start, *arguments, *(["-t", f"^({'|'.join(names)})$"] if names else [])])
