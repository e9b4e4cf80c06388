"""Gives labels to a script that installs each of its test apps unless it is told which, as Django's own does.

Such a script takes long to make the tables of hundreds of apps, so it gets the targets' apps as its labels. But labels
must neither add tests to the user's command nor hide any. If the script refuses a label, or does not install that app,
it starts again in place of exiting: with fewer labels, and at last with none, for the targets that remain. A
`ScriptRun` is one such start.
"""

from __future__ import annotations

import json
import os
import re
import sys
from binascii import crc32
from contextlib import suppress
from typing import Any

from .patching import wrap
from .plan import LABELS, file_of
from .session import ProbeSession

_LISTS_A_FOLDER = re.compile(r"\b(scandir|listdir|iterdir)\(")

_script_run: ScriptRun | None = None


def attach(session: ProbeSession, argparse: Any) -> None:
    def parse_args(original: Any, parser: Any, *arguments: Any, **options: Any) -> Any:
        global _script_run
        namespace = original(parser, *arguments, **options)
        if session.is_attached or session.plan.as_written or not session.plan.targets:
            return namespace
        field = _empty_list_of_labels(parser, namespace)
        script = getattr(sys.modules["__main__"], "__file__", "")
        if field and "django" in sys.modules and _installs_apps_that_it_finds(script):
            _script_run = ScriptRun(session, script)
            setattr(namespace, field, _script_run.begin())
        return namespace

    def error(original: Any, parser: Any, message: str) -> Any:
        is_runner = session.is_attached or "django.test" in sys.modules
        if is_runner and not session.has_begun_tests and not session.plan.is_worker:
            session.attach()
            session.problem(f"{parser.prog} refused its command line: {message}")
        return original(parser, message)

    wrap(argparse.ArgumentParser, "parse_args", parse_args)
    wrap(argparse.ArgumentParser, "error", error)


def confirm(test_labels: Any) -> Any:
    """Return the labels that the script hands to Django's runner, less those of ours that it has not installed."""
    if _script_run is None:
        return test_labels
    return _script_run.confirm(test_labels)


def _empty_list_of_labels(parser: Any, namespace: Any) -> str | None:
    """Return the name of the parser's one list of operands, if the user has left it empty."""
    operands = [action for action in parser._actions if not action.option_strings]
    if len(operands) == 1 and operands[0].nargs == "*" and not getattr(namespace, operands[0].dest):
        return str(operands[0].dest)
    return None


def _installs_apps_that_it_finds(script: str) -> bool:
    with suppress(OSError), open(script, errors="replace") as file:
        source = file.read()
        return "INSTALLED_APPS" in source and bool(_LISTS_A_FOLDER.search(source))
    return False


class ScriptRun:
    """One start of the script, and the state that it hands to the next in an environment variable.

    What is learnt of the script is also noted for later runs, for as long as its text stays the same.
    """

    def __init__(self, session: ProbeSession, script: str) -> None:
        self._session = session
        self._folder = os.path.dirname(session.plan.test_path(script))
        self._all_targets = session.plan.targets or []
        self._argv = [sys.executable, *getattr(sys, "orig_argv", ["python", *sys.argv])[1:]]
        self._environment = dict(os.environ)
        self._working_folder = os.getcwd()
        with open(script, "rb") as file:
            self._note = os.path.join(session.plan.notes, f"labels-{crc32(file.read()):08x}.json")

        state = {**self._read_note(), **json.loads(os.environ.get(LABELS, "{}"))}
        self._position: int = state.get("position", 0)  # The targets before it have run, or wait for the last run.
        self._most_labels: int | None = state.get("most_labels")  # It is set while a refused label is being looked for.
        self._unusable: set[str] = set(state.get("unusable", ()))  # packages that are of no use as labels
        self._foreign: set[str] = set(state.get("foreign", ()))  # packages and files that the script never runs
        self._end = self._position  # The targets of this run end here.
        self._was_accepted = False
        self._labels: list[str] = []

    def begin(self) -> list[str]:
        """Narrow the plan to this run, and return its labels."""
        targets = self._next_labelled_targets() or self._targets_without_labels()
        self._session.plan.narrow(targets)
        self._session.attach()
        if not targets:
            self._exit_without_tests()
        if self._labels:
            self._session.installs_chosen_apps = True
            self._session.after_end = self._start_next_run
        return list(self._labels)

    def confirm(self, test_labels: Any) -> Any:
        """Take in what the script has made of this run, and return the labels for Django's runner."""
        self._was_accepted = True
        plan = self._session.plan
        if self._labels:
            installed = {app.name.partition(".")[0] for app in sys.modules["django.apps"].apps.get_app_configs()}
            self._unusable.update(set(self._labels) - installed)
            targets = list(filter(self._label, plan.targets or ()))
            test_labels = [label for label in test_labels if label not in self._unusable]
        else:
            self._note_foreign_files(test_labels)
            targets = self._targets_without_labels()
        self._write_note()
        plan.narrow(targets)
        if not targets:
            self._exit_without_tests()
        return test_labels

    def _package(self, target: str) -> str | None:
        """Return the package beside the script that holds a target, if one does."""
        inside = os.path.relpath(f"/{file_of(target)}", f"/{self._folder}")
        package, slash, _ = inside.partition("/")
        if slash and package != "..":
            return package
        return None

    def _label(self, target: str) -> str | None:
        """Return the label for a target, or None if it has to wait for the last run, which has no labels."""
        package = self._package(target)
        if package in self._unusable:
            return None
        return package

    def _next_labelled_targets(self) -> list[str]:
        """Choose the labels of this run, and return the targets under them."""
        targets = []
        for target in self._all_targets[self._position :]:
            label = self._label(target)
            if label and label not in self._labels:
                if len(self._labels) == self._most_labels:
                    break
                self._labels.append(label)
            if label:
                targets.append(target)
            self._end += 1
        return targets

    def _targets_without_labels(self) -> list[str]:
        unlabelled = [target for target in self._all_targets if self._label(target) is None]
        return [target for target in unlabelled if (self._package(target) or file_of(target)) not in self._foreign]

    def _note_foreign_files(self, own_labels: Any) -> None:
        """Note the files that none of the script's own labels can name, since those are not its tests."""
        first_names = {re.split(r"[./]", str(label))[0] for label in own_labels or ()}
        if not first_names or "" in first_names:  # It looks for tests in a whole folder.
            return
        for file in self._session.plan.files:
            if first_names.isdisjoint(file.removesuffix(".py").split("/")):
                self._foreign.add(self._package(file) or file)

    def _exit_without_tests(self) -> None:
        self._session.is_complete = True
        raise SystemExit(0)

    def _start_next_run(self) -> None:
        """Replace this process with a new start of the script, if any target is left for one."""
        if self._session.is_complete:
            self._position = self._end
        elif self._was_accepted:
            return  # The runner has crashed.
        else:
            self._narrow_down_refusal()
        has_labelled_targets = any(map(self._label, self._all_targets[self._position :]))
        if not has_labelled_targets and not self._targets_without_labels():
            return
        state = {"position": self._position, "most_labels": self._most_labels, "unusable": sorted(self._unusable)}
        sys.stdout.flush()
        sys.stderr.flush()
        os.chdir(self._working_folder)
        os.execve(sys.executable, self._argv, {**self._environment, LABELS: json.dumps(state)})

    def _narrow_down_refusal(self) -> None:
        """The script has exited without running tests. Try fewer labels, until the one that it refuses is found."""
        self._session.emit("ended")
        if len(self._labels) == 1:
            self._unusable.update(self._labels)
            self._most_labels = None
        else:
            self._most_labels = len(self._labels) // 2

    def _read_note(self) -> dict[str, Any]:
        with suppress(OSError, ValueError), open(self._note) as file:
            return dict(json.load(file))
        return {}

    def _write_note(self) -> None:
        with suppress(OSError), open(self._note, "w") as file:
            json.dump({"unusable": sorted(self._unusable), "foreign": sorted(self._foreign)}, file)
