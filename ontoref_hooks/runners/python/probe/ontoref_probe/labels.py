"""Gives labels to a script that installs each of its test apps unless it is told which, as Django's own does.

Such a script takes long to make the tables of hundreds of apps. So it is run in waves: first with the apps of the first
few targets, and then, in place of exiting, again with more. Labels must not add tests to the user's command. So the
targets of a label that the script refuses, or does not install, go in a last wave that has no labels.
"""

from __future__ import annotations

import json
import os
import re
import sys
from contextlib import suppress
from typing import Any

from .patching import wrap
from .plan import WAVES, file_of
from .session import Session

_FIRST_WAVE = 4  # apps
_WAVE_GROWTH = 3
_LISTS_A_FOLDER = re.compile(r"\b(scandir|listdir|iterdir)\(")

_waves: Waves | None = None


def attach(session: Session, argparse: Any) -> None:
    def parse_args(usual: Any, parser: Any, *arguments: Any, **options: Any) -> Any:
        global _waves
        namespace = usual(parser, *arguments, **options)
        if session.is_attached or session.plan.as_written or not session.plan.targets:
            return namespace
        field = _empty_list_of_labels(parser, namespace)
        script = getattr(sys.modules["__main__"], "__file__", "")
        if field and "django" in sys.modules and _installs_apps_that_it_finds(script):
            _waves = Waves(session, script)
            setattr(namespace, field, _waves.begin())
        return namespace

    def error(usual: Any, parser: Any, message: str) -> Any:
        is_runner = session.is_attached or "django.test" in sys.modules
        if is_runner and not session.has_begun_tests and not session.plan.is_worker:
            session.attach()
            session.problem(f"{parser.prog} refused its command line: {message}")
        return usual(parser, message)

    wrap(argparse.ArgumentParser, "parse_args", parse_args)
    wrap(argparse.ArgumentParser, "error", error)


def confirm(test_labels: Any) -> Any:
    """Return the labels that the script hands to Django's runner, less those of ours that it has not installed."""
    if _waves is None or not _waves.labels:
        return test_labels
    return _waves.confirm(test_labels)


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


class Waves:
    """One wave, and the state that it hands to the next in a variable."""

    def __init__(self, session: Session, script: str) -> None:
        self._session = session
        self._folder = os.path.dirname(session.plan.test_path(script))
        self._all_targets = session.plan.targets or []
        self._argv = [sys.executable, *getattr(sys, "orig_argv", ["python", *sys.argv])[1:]]
        self._environment = dict(os.environ)
        self._working_folder = os.getcwd()
        self._note = os.path.join(session.plan.notes, "labels-not-to-give")

        state = json.loads(os.environ.get(WAVES, "{}"))
        self._position: int = state.get("position", 0)  # the targets before it have been dealt with, or put last
        self._size: int = state.get("size", _FIRST_WAVE)
        self._unusable: set[str] = set(state.get("unusable", self._read_note()))
        self._end = self._position
        self._was_accepted = False
        self.labels: list[str] = []

    def begin(self) -> list[str]:
        """Narrow the plan to this wave, and return its labels."""
        targets = self._next_labelled_targets()
        if not targets:
            targets = self._targets_without_label()
        self._session.plan.narrow(targets)
        self._session.attach()
        if self.labels:
            self._session.after_end = self._start_next_wave
        return list(self.labels)

    def _label(self, target: str) -> str | None:
        """Return the package beside the script that holds a target, unless that is of no use as a label."""
        inside = file_of(target)
        if self._folder:
            if not inside.startswith(self._folder + "/"):
                return None
            inside = inside.removeprefix(self._folder + "/")
        package, slash, _ = inside.partition("/")
        if not slash or package in self._unusable:
            return None
        return package

    def _next_labelled_targets(self) -> list[str]:
        targets = []
        for target in self._all_targets[self._position :]:
            label = self._label(target)
            if label and label not in self.labels:
                if len(self.labels) == self._size:
                    break
                self.labels.append(label)
            if label:
                targets.append(target)
            self._end += 1
        return targets

    def _targets_without_label(self) -> list[str]:
        return [target for target in self._all_targets if self._label(target) is None]

    def confirm(self, test_labels: Any) -> Any:
        self._was_accepted = True
        installed = {app.name.partition(".")[0] for app in sys.modules["django.apps"].apps.get_app_configs()}
        self._unusable.update(set(self.labels) - installed)
        plan = self._session.plan
        plan.narrow([target for target in plan.targets or () if self._label(target)])
        return [label for label in test_labels if label not in self._unusable] or test_labels

    def _start_next_wave(self) -> None:
        if not self._was_accepted and not self._session.is_complete:
            self._narrow_down_refusal()
        elif self._session.is_complete:
            self._position = self._end
            self._size *= _WAVE_GROWTH
        else:
            return  # The runner has crashed.
        self._write_note()
        if not any(map(self._label, self._all_targets[self._position :])) and not self._targets_without_label():
            return
        state = {"position": self._position, "size": self._size, "unusable": sorted(self._unusable)}
        sys.stdout.flush()
        sys.stderr.flush()
        os.chdir(self._working_folder)
        os.execve(sys.executable, self._argv, {**self._environment, WAVES: json.dumps(state)})

    def _narrow_down_refusal(self) -> None:
        """The script has exited without running tests. Try fewer labels, until the one that it refuses is found."""
        self._session.emit("ended")
        if len(self.labels) == 1:
            self._unusable.update(self.labels)
            self._size = _FIRST_WAVE
        else:
            self._size = len(self.labels) // 2

    def _read_note(self) -> list[str]:
        with suppress(OSError), open(self._note) as file:
            return file.read().split()
        return []

    def _write_note(self) -> None:
        """Spare later runs the search, unless no wave was accepted, in which case the labels may not be at fault."""
        if self._was_accepted:
            with suppress(OSError), open(self._note, "w") as file:
                file.write("\n".join(self._unusable))
