"""Follows steps as a shell would, without running anything, and notes in a Script what they would do."""

from __future__ import annotations

import time

from msgspec.structs import replace

from . import effects, paths, wrappers
from .parse import parse
from .scope import Scope
from .script import Command, Script
from .steps import BRANCH, FUNCTION, GROUP, LOOP, SIMPLE, SUBSHELL, Step, split
from .words import (
    ANYWHERE,
    GAP,
    MAX_DEPTH,
    MAX_SECONDS,
    MAX_STEPS,
    MAX_TEXT,
    MAX_WORDS,
    TOO_DEEP,
    TOO_LONG,
    TOO_MANY,
    TOO_SLOW,
    TOO_WIDE,
    LimitReached,
    cleaned,
    is_assignment,
    is_exact,
    locate,
    shown,
    unknown,
)

MAX_ROUNDS = 16  # a loop over more values is followed once for each glob, or else once
_STAND_INS = 0xF0000  # private-use characters


def read(text: str, cwd: str) -> Script:
    """What `text` would do if run in the absolute folder `cwd`. Never raises: `limit` says why reading stopped."""
    reader = Reader()
    try:
        reader.read(text, cwd)
    except LimitReached as limit:
        return replace(reader.script, opaque=True, limit=str(limit))
    except Exception as error:
        return replace(reader.script, opaque=True, limit=f"a fault of the shell reader: {error!r:.200}")
    return reader.script


def read_pattern(pattern: str) -> Script:
    """A line of the terms, read in a folder under which nothing lies, so that its globs stay as they are."""
    return read(pattern, "/dev/null")


class Reader:
    def __init__(self) -> None:
        self.script = Script()
        self.deadline = time.monotonic() + MAX_SECONDS
        self.depth = 0
        self.count = 0
        self.written: set[str] = set()
        self.stand_ins: dict[int, str] = {}

    def read(self, text: str, cwd: str) -> None:
        if len(text) > MAX_TEXT:
            raise LimitReached(TOO_LONG)
        self.follow(self.steps(cleaned(text)), Scope(locate(cwd, "/")))

    def steps(self, text: str) -> list[Step]:
        if (steps := split(text)) is not None:
            return steps
        started = time.monotonic()
        self.deadline += time.monotonic() - started  # a cold import is not the text's fault
        return parse(text, self.deadline)

    def follow(self, steps: list[Step], scope: Scope, stdin: str | None = None) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LimitReached(TOO_DEEP)
        before, printed = ";", None
        for step in steps:
            is_apart = before == "|" or step.joint in ("|", "&")
            inner = scope.copy() if is_apart or before == "||" else scope
            printed = self.step(step, inner, printed if before == "|" else stdin)
            if before == "||" and not is_apart:
                scope.merge(inner)
            before = step.joint
        self.depth -= 1

    def step(self, step: Step, scope: Scope, stdin: str | None) -> str | None:
        """Follow one step, and give what it prints where that is plain to see."""
        self.count += 1
        if self.count > MAX_STEPS:
            raise LimitReached(TOO_MANY)
        for steps in step.substitutions:
            self.follow(steps, scope.copy())
        self.write([scope.fill(self.restored(word)) for word in step.outputs], scope.folder)
        if step.stdin is not None:
            stdin = scope.fill(self.restored(step.stdin))
        words = [self.restored(word) for word in step.words]
        if step.form == SIMPLE:
            return self.simple(words, scope, stdin)
        if step.form == FUNCTION:
            scope.functions["".join(words)] = step.body
        elif step.form in (GROUP, SUBSHELL):
            self.follow(step.body, scope if step.form == GROUP else scope.copy(), stdin)
        elif step.form == BRANCH:
            self.follow(step.body, branch := scope.copy())
            scope.merge(branch)
        elif step.form == LOOP and words:
            self.loop(words[0], scope.expand(words[1:]), step.body, scope)
        else:
            self.script.opaque = True
        return None

    def loop(self, name: str, words: list[str], body: list[Step], scope: Scope) -> None:
        values = paths.expand_all(words, scope.folder)
        rounds = next((few for few in (values, words) if 0 < len(few) <= MAX_ROUNDS), [unknown("$" + name)])
        for value in rounds:
            scope.variables[name] = value
            self.follow(body, scope)

    def simple(self, words: list[str], scope: Scope, stdin: str | None) -> str | None:
        start = next((index for index, word in enumerate(words) if not is_assignment(word)), len(words))
        argv = scope.expand(words[start:])
        if not argv:
            for word in words[:start]:
                scope.assign(scope.fill(word))
        elif argv[0] in scope.functions:
            outer, scope.arguments = scope.arguments, argv[1:]
            self.follow(scope.functions[argv[0]], scope, stdin)
            scope.arguments = outer
        else:
            self.run(argv, scope, scope.folder, stdin)
        if argv[:1] == ["echo"]:
            return " ".join(argv[1:])
        return stdin if argv == ["cat"] else None

    def run(self, argv: list[str], scope: Scope, folder: str, stdin: str | None) -> None:
        if len(argv) > MAX_WORDS:
            raise LimitReached(TOO_WIDE)
        layers, folder, installs = wrappers.unwrap(argv, folder)
        argv = layers[-1]
        effect = effects.of(argv, folder, stdin)
        self.script.brings |= effect.brings
        self.script.opaque |= effect.opaque or installs
        self.script.entered += filter(is_exact, (folder, effect.folder or folder))
        self.write(effect.writes, effect.folder or folder)
        self.note_programs(layers, effect.script, folder)
        if effect.code is not None:
            inner = scope if argv[0] == "eval" else scope.copy(folder)
            if effect.arguments is not None:
                inner.arguments = effect.arguments
            self.follow(self.steps(self.with_stand_ins(effect.code)), inner)
            return
        spellings = [[shown(word) for word in layer if word != ANYWHERE] or [""] for layer in layers]
        words, known = spellings[-1], folder if is_exact(folder) else None
        self.script.commands.append(Command(argv=words, program=words[0].rpartition("/")[2], folder=known))
        self.script.spellings.append([*spellings, list(map(shown, effect.script))] if effect.script else spellings)
        if argv[0] in effects.SCOPE_BUILTINS:
            scope.obey(argv[0], argv[1:])
        for command in effect.commands:
            self.follow([_step(command)], scope.copy(folder))

    def note_programs(self, layers: list[list[str]], script: list[str], folder: str) -> None:
        programs = [layer[0] for layer in layers]
        self.script.started += [shown(program) for program in programs if program not in effects.BUILTINS]
        files = [program for program in programs if "/" in program or program.endswith(".py")] + script[:1]
        self.script.executed += filter(is_exact, (locate(file, folder) for file in files))

    def write(self, words: list[str], folder: str) -> None:
        self.check_time()
        for word in words:
            if not word or word.startswith(("/dev/", GAP + ">(")):
                continue
            self.check_time()
            for path in paths.written(word, folder):
                if path == ANYWHERE:
                    self.script.writes_anywhere = True
                elif path not in self.written:
                    self.written.add(path)
                    self.script.writes.append(path)

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise LimitReached(TOO_SLOW)

    def with_stand_ins(self, code: str) -> str:
        """Code for an inner shell. Each unknown part becomes one character, so that it is not read a second time."""
        parts = code.split(GAP)
        for index in range(1, len(parts), 2):
            if len(self.stand_ins) >= MAX_STEPS:
                raise LimitReached(TOO_MANY)
            self.stand_ins[stand_in := _STAND_INS + len(self.stand_ins)] = unknown(parts[index])
            parts[index] = chr(stand_in)
        return shown("".join(parts))

    def restored(self, word: str) -> str:
        return word.translate(self.stand_ins) if self.stand_ins else word


def _step(words: list[str]) -> Step:
    step = Step()
    step.words = words
    return step
