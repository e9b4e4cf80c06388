"""Follows statements as a shell would, without running anything, and notes in a Script what they would do."""

import time

from msgspec.structs import replace

from . import effects, paths, wrappers
from .memory import Memory
from .parse import parse
from .script import Command, Script
from .statements import Form, Statement
from .words import (
    ANYWHERE,
    GAP,
    MAX_COMMANDS,
    MAX_DEPTH,
    MAX_SECONDS,
    MAX_WORDS,
    TOO_DEEP,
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


def parse_text(text: str) -> list[Statement]:
    """For a caller that follows them itself. Past a limit, the text is one unreadable statement."""
    try:
        return parse(cleaned(text), time.monotonic() + MAX_SECONDS)
    except LimitReached:
        return [Statement(Form.UNREADABLE)]


class Reader:
    def __init__(self) -> None:
        self.script = Script()
        self.deadline = time.monotonic() + MAX_SECONDS
        self.depth = 0
        self.count = 0
        self.written: set[str] = set()
        self.stand_ins: dict[int, str] = {}

    def read(self, text: str, cwd: str) -> None:
        self.follow(parse(cleaned(text), self.deadline), Memory(locate(cwd, "/")))

    def follow(self, statements: list[Statement], memory: Memory, stdin: str | None = None) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LimitReached(TOO_DEEP)
        before, printed = ";", None
        for statement in statements:
            is_apart = before == "|" or statement.joint in ("|", "&")
            inner = memory.copy() if is_apart or before == "||" else memory
            printed = self.statement(statement, inner, printed if before == "|" else stdin)
            if before == "||" and not is_apart:
                memory.merge(inner)
            before = statement.joint
        self.depth -= 1

    def statement(self, statement: Statement, memory: Memory, stdin: str | None) -> str | None:
        """Follow one statement, and give what it prints where that is plain to see."""
        self.count += 1
        if self.count > MAX_COMMANDS:
            raise LimitReached(TOO_MANY)
        for statements in statement.substitutions:
            self.follow(statements, memory.copy())
        self.write([memory.fill(self.restored(word)) for word in statement.outputs], memory.folder)
        if statement.stdin is not None:
            stdin = memory.fill(self.restored(statement.stdin))
        words = [self.restored(word) for word in statement.words]
        if statement.form == Form.SIMPLE:
            return self.simple(words, memory, stdin)
        if statement.form == Form.FUNCTION:
            memory.functions["".join(words)] = statement.body
        elif statement.form in (Form.GROUP, Form.SUBSHELL):
            self.follow(statement.body, memory if statement.form == Form.GROUP else memory.copy(), stdin)
        elif statement.form == Form.BRANCH:
            self.follow(statement.body, branch := memory.copy())
            memory.merge(branch)
        elif statement.form == Form.LOOP and words:
            self.loop(words[0], memory.expand(words[1:]), statement.body, memory)
        else:
            self.script.opaque = True
        return None

    def loop(self, name: str, words: list[str], body: list[Statement], memory: Memory) -> None:
        values = paths.expand_all(words, memory.folder)
        rounds = next((few for few in (values, words) if 0 < len(few) <= MAX_ROUNDS), [unknown("$" + name)])
        for value in rounds:
            memory.variables[name] = value
            self.follow(body, memory)

    def simple(self, words: list[str], memory: Memory, stdin: str | None) -> str | None:
        start = next((index for index, word in enumerate(words) if not is_assignment(word)), len(words))
        argv = memory.expand(words[start:])
        if not argv:
            for word in words[:start]:
                memory.assign(memory.fill(word))
        elif argv[0] in memory.functions:
            outer, memory.arguments = memory.arguments, argv[1:]
            self.follow(memory.functions[argv[0]], memory, stdin)
            memory.arguments = outer
        else:
            self.run(argv, memory, memory.folder, stdin)
        if argv[:1] == ["echo"]:
            return " ".join(argv[1:])
        return stdin if argv == ["cat"] else None

    def run(self, argv: list[str], memory: Memory, folder: str, stdin: str | None) -> None:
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
            inner = memory if argv[0] == "eval" else memory.copy(folder)
            if effect.arguments is not None:
                inner.arguments = effect.arguments
            self.follow(parse(self.with_stand_ins(effect.code), self.deadline), inner)
            return
        spellings = [[shown(word) for word in layer if word != ANYWHERE] or [""] for layer in layers]
        words, known = spellings[-1], folder if is_exact(folder) else None
        self.script.commands.append(
            Command(argv=words, program=words[0].rpartition("/")[2], folder=known, opaque=effect.opaque)
        )
        self.script.spellings.append([*spellings, list(map(shown, effect.script))] if effect.script else spellings)
        if argv[0] in effects.MEMORY_BUILTINS:
            memory.obey(argv[0], argv[1:])
        for command in effect.commands:
            self.follow([Statement(words=command)], memory.copy(folder))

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
            if len(self.stand_ins) >= MAX_COMMANDS:
                raise LimitReached(TOO_MANY)
            self.stand_ins[stand_in := _STAND_INS + len(self.stand_ins)] = unknown(parts[index])
            parts[index] = chr(stand_in)
        return shown("".join(parts))

    def restored(self, word: str) -> str:
        return word.translate(self.stand_ins) if self.stand_ins else word
