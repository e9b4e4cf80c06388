"""Follows statements as a shell would, without running anything, and records in a Script what they would do."""

from __future__ import annotations

import os
import time
from functools import lru_cache
from itertools import takewhile

from msgspec.structs import replace

from . import effects, paths, wrappers
from .parse import parse
from .script import (
    MAX_COMMANDS,
    MAX_DEPTH,
    MAX_SECONDS,
    MAX_TEXT,
    MAX_WORDS,
    TOO_DEEP,
    TOO_LONG,
    TOO_MANY,
    TOO_SLOW,
    TOO_WIDE,
    Command,
    Effect,
    Form,
    LimitReached,
    Script,
    ShellStatement,
)
from .words import (
    ANYWHERE,
    EXPANDS,
    UNKNOWN,
    Options,
    cleaned,
    is_assignment,
    is_exact,
    locate,
    shown,
    unknown,
    unquoted,
)

MAX_ROUNDS = 16  # of a loop that is followed once for each value
_FIRST_PLACEHOLDER = 0xF0000  # the start of a range of private-use characters
_CURRENT_FOLDER = ("$PWD", "${PWD}", "$(pwd)", "`pwd`")
_ALL_ARGUMENTS = (unknown("$@"), unknown("${@}"), unknown(EXPANDS + "$@"), unknown(EXPANDS + "$*"))


def read(text: str, cwd: str) -> Script:
    """Return what `text` would do in the absolute folder `cwd`. It never raises: `limit` says why reading stopped."""
    reader = _Reader()
    try:
        reader.read(text, cwd)
    except LimitReached as limit:
        return replace(reader.script, opaque=True, limit=str(limit))
    except Exception as error:
        return replace(reader.script, opaque=True, limit=f"a fault of the shell reader: {error!r:.200}")
    return reader.script


@lru_cache(maxsize=256)
def read_pattern(pattern: str) -> Script:
    """Read a command of the terms in a folder that holds nothing, so that its globs stay as they are.

    Callers share the result, and must not change it.
    """
    return read(pattern, "/dev/null")


def parse_text(text: str) -> list[ShellStatement]:
    """Return the statements without following them. Past a limit, the text is one UNREADABLE statement."""
    try:
        return parse(cleaned(text), time.monotonic() + MAX_SECONDS)
    except LimitReached:
        return [ShellStatement(Form.UNREADABLE)]


class _Shell:
    """What a shell remembers from one command to the next: its folder, variables, arguments and functions."""

    def __init__(self, folder: str) -> None:
        self.folder = folder  # a word with its marks, since the folder may be only partly known
        self.folder_stack: list[str] = []  # of pushd and popd
        self.variables = {"HOME": os.path.expanduser("~")}
        self.arguments: list[str] | None = None  # None if they are unknown
        self.functions: dict[str, list[ShellStatement]] = {}

    def copy(self, folder: str = "") -> _Shell:
        other = _Shell(folder or self.folder)
        other.folder_stack = list(self.folder_stack)
        other.variables = dict(self.variables)
        other.arguments = self.arguments
        other.functions = dict(self.functions)
        return other

    def merge(self, branch: _Shell) -> None:
        """Forget whatever depends on whether a branch was taken."""
        if branch.folder != self.folder:
            self.folder = ANYWHERE
        self.variables = {name: value for name, value in self.variables.items() if branch.variables.get(name) == value}
        self.functions = branch.functions

    def run_builtin(self, builtin: str, arguments: list[str]) -> None:
        """Follow one of `effects.STATEFUL_BUILTINS`. A `cd` is assumed to succeed."""
        operands = Options(arguments).operands
        if builtin == "cd":
            self._change_folder(operands)
        elif builtin == "pushd":
            self.folder_stack.append(self.folder)
            self._change_folder(operands)
        elif builtin == "popd" and self.folder_stack:
            self.folder = self.folder_stack.pop()
        elif builtin == "popd":
            self.folder = ANYWHERE
        elif builtin == "shift" or (builtin == "set" and "--" in arguments):
            self.arguments = None
        else:
            self._declare(builtin, operands)

    def _change_folder(self, operands: list[str]) -> None:
        if not operands:
            target = self.variables.get("HOME", ANYWHERE)
        elif operands[0] == "-":
            target = self.variables.get("OLDPWD", ANYWHERE)
        else:
            target = operands[0]
        self.variables["OLDPWD"] = self.folder
        self.folder = locate(target, self.folder)

    def _declare(self, builtin: str, operands: list[str]) -> None:
        for word in operands:
            if is_assignment(word):
                self.assign(word)
            elif builtin in ("read", "unset", "local"):
                self.variables.pop(word, None)

    def assign(self, word: str) -> None:
        """Follow `name=value`. After `name+=value`, the variable is unknown."""
        name, _, value = word.partition("=")
        if name.endswith("+"):
            self.variables.pop(name[:-1], None)
        else:
            self.variables[name] = _expand_tilde(value)

    def expand(self, words: list[str]) -> list[str]:
        """Fill in the known variables, and split the unquoted ones. Globs and braces wait until a word is a path."""
        expanded = []
        for word in words:
            if word in _ALL_ARGUMENTS and self.arguments is not None:
                expanded += self.arguments
                continue
            value = self.fill(word)
            is_unquoted_variable = word.startswith(UNKNOWN + EXPANDS) and word.count(UNKNOWN) == 2
            if is_unquoted_variable and UNKNOWN not in value:
                expanded += [unquoted(part.replace(EXPANDS, "")) for part in value.split()]
            else:
                expanded.append(value)
        return expanded

    def fill(self, word: str) -> str:
        """Fill in the known variables of one word."""
        parts = _expand_tilde(word).split(UNKNOWN)
        size = len(word)
        for index in range(1, len(parts), 2):
            parts[index] = self._value_of(parts[index].removeprefix(EXPANDS))
            size += len(parts[index])
            if size > 2 * MAX_TEXT:
                raise LimitReached(TOO_LONG)
        return "".join(parts)

    def _value_of(self, source: str) -> str:
        """Return the value of an expansion such as `$name` or `$1`, or an unknown word."""
        if source in _CURRENT_FOLDER:
            return self.folder
        if not source.startswith("$"):
            return unknown(source)
        name = source[1:]
        if name.startswith("{"):
            name = name[1:-1]
        for number, argument in enumerate((self.arguments or [])[:9], 1):
            if name == str(number):
                return argument
        return self.variables.get(name, unknown(source))


def _expand_tilde(word: str) -> str:
    if not word.startswith(EXPANDS + "~"):
        return word
    user, slash, rest = word[1:].partition("/")
    if UNKNOWN in user:
        return word
    return os.path.expanduser(user) + slash + rest


class _Reader:
    """One reading of one text. What it has found so far stays in `script` if a limit stops it."""

    def __init__(self) -> None:
        self.script = Script()
        self._deadline = time.monotonic() + MAX_SECONDS
        self._depth = 0
        self._statements_followed = 0
        self._written: set[str] = set()
        self._placeholders: dict[int, str] = {}  # the unknown part that each placeholder character stands for

    def read(self, text: str, cwd: str) -> None:
        self._follow(parse(cleaned(text), self._deadline), _Shell(locate(cwd, "/")))

    def _follow(self, statements: list[ShellStatement], shell: _Shell, stdin: str | None = None) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise LimitReached(TOO_DEEP)
        previous_joint = ";"
        printed = None  # by the previous statement, if that can be told
        # The parts of a pipeline and a background job run in subshells, so they get a copy of the shell.
        for statement in statements:
            if previous_joint == "|":
                printed = self._follow_one(statement, shell.copy(), printed)
            elif statement.joint in ("|", "&"):
                printed = self._follow_one(statement, shell.copy(), stdin)
            elif previous_joint == "||":
                branch = shell.copy()
                printed = self._follow_one(statement, branch, stdin)
                shell.merge(branch)
            else:
                printed = self._follow_one(statement, shell, stdin)
            previous_joint = statement.joint
        self._depth -= 1

    def _follow_one(self, statement: ShellStatement, shell: _Shell, stdin: str | None) -> str | None:
        """Follow one statement. Return what it prints, if that can be told."""
        self._statements_followed += 1
        if self._statements_followed > MAX_COMMANDS:
            raise LimitReached(TOO_MANY)
        for substitution in statement.substitutions:
            self._follow(substitution, shell.copy())
        outputs = [shell.fill(self._without_placeholders(word)) for word in statement.outputs]
        self._record_writes(outputs, shell.folder)
        if statement.stdin is not None:
            stdin = shell.fill(self._without_placeholders(statement.stdin))
        words = [self._without_placeholders(word) for word in statement.words]
        if statement.form == Form.SIMPLE:
            return self._follow_simple(words, shell, stdin)
        self._follow_compound(statement, words, shell, stdin)
        return None

    def _follow_compound(self, statement: ShellStatement, words: list[str], shell: _Shell, stdin: str | None) -> None:
        if statement.form == Form.FUNCTION:
            shell.functions["".join(words)] = statement.body
        elif statement.form == Form.GROUP:
            self._follow(statement.body, shell, stdin)
        elif statement.form == Form.SUBSHELL:
            self._follow(statement.body, shell.copy(), stdin)
        elif statement.form == Form.BRANCH:
            branch = shell.copy()
            self._follow(statement.body, branch)
            shell.merge(branch)
        elif statement.form == Form.LOOP and words:
            variable = words[0]
            for value in _loop_values(variable, shell.expand(words[1:]), shell.folder):
                shell.variables[variable] = value
                self._follow(statement.body, shell)
        else:
            self.script.opaque = True

    def _follow_simple(self, words: list[str], shell: _Shell, stdin: str | None) -> str | None:
        assignments = list(takewhile(is_assignment, words))
        argv = shell.expand(words[len(assignments) :])
        if not argv:
            for assignment in assignments:
                shell.assign(shell.fill(assignment))
            return None

        if argv[0] in shell.functions:
            outer_arguments = shell.arguments
            shell.arguments = argv[1:]
            self._follow(shell.functions[argv[0]], shell, stdin)
            shell.arguments = outer_arguments
        else:
            self._follow_program(argv, shell, stdin)

        if argv[0] == "echo":
            return " ".join(argv[1:])
        if argv == ["cat"]:
            return stdin
        return None

    def _follow_program(self, wrapped_argv: list[str], shell: _Shell, stdin: str | None) -> None:
        if len(wrapped_argv) > MAX_WORDS:
            raise LimitReached(TOO_WIDE)
        layers, folder, wrapper_may_write = wrappers.unwrap(wrapped_argv, shell.folder)
        argv = layers[-1]
        effect = effects.effect_of(argv, folder, stdin)
        self.script.opaque |= wrapper_may_write
        self._record_effect(effect, folder)
        self._record_programs(layers, effect.script, folder)

        if effect.code is not None:
            inner = shell
            if argv[0] != "eval":
                inner = shell.copy(folder)
            if effect.arguments is not None:
                inner.arguments = effect.arguments
            self._follow(parse(self._with_placeholders(effect.code), self._deadline), inner)
            return

        self._record_command(layers, effect, folder)
        if argv[0] in effects.STATEFUL_BUILTINS:
            shell.run_builtin(argv[0], argv[1:])
        for command in effect.commands:
            self._follow([ShellStatement(words=command)], shell.copy(folder))

    def _record_effect(self, effect: Effect, folder: str) -> None:
        self.script.git_updates_files |= effect.git_updates_files
        self.script.opaque |= effect.opaque
        own_folder = effect.folder or folder
        self.script.all_folders += filter(is_exact, (folder, own_folder))
        self._record_writes(effect.writes, own_folder)

    def _record_programs(self, layers: list[list[str]], interpreted: list[str], folder: str) -> None:
        programs = [argv[0] for argv in layers]
        self.script.all_programs += [shown(program) for program in programs if program not in effects.BUILTINS]
        files = [program for program in programs if "/" in program or program.endswith(".py")]
        for file in files + interpreted[:1]:
            path = locate(file, folder)
            if is_exact(path):
                self.script.all_scripts.append(path)

    def _record_command(self, layers: list[list[str]], effect: Effect, folder: str) -> None:
        spellings = [_shown_argv(argv) for argv in layers]
        argv = spellings[-1]
        command = Command(argv=argv, program=os.path.basename(argv[0]), folder=None, opaque=effect.opaque)
        if is_exact(folder):
            command.folder = folder
        if effect.script:
            spellings.append([shown(word) for word in effect.script])
        self.script.commands.append(command)
        self.script.spellings.append(spellings)

    def _record_writes(self, words: list[str], folder: str) -> None:
        self._check_time()
        for word in words:
            is_device_or_pipe = word.startswith(("/dev/", UNKNOWN + ">("))
            if not word or is_device_or_pipe:
                continue
            self._check_time()
            for path in paths.reached_by_write(word, folder):
                if path == ANYWHERE:
                    self.script.writes_anywhere = True
                elif path not in self._written:
                    self._written.add(path)
                    self.script.writes.append(path)

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise LimitReached(TOO_SLOW)

    def _with_placeholders(self, code: str) -> str:
        """Prepare code for an inner shell. Each unknown part becomes one character, so that it is not read twice."""
        parts = code.split(UNKNOWN)
        for index in range(1, len(parts), 2):
            if len(self._placeholders) >= MAX_COMMANDS:
                raise LimitReached(TOO_MANY)
            placeholder = _FIRST_PLACEHOLDER + len(self._placeholders)
            self._placeholders[placeholder] = unknown(parts[index])
            parts[index] = chr(placeholder)
        return shown("".join(parts))

    def _without_placeholders(self, word: str) -> str:
        if not self._placeholders:
            return word
        return word.translate(self._placeholders)


def _loop_values(variable: str, words: list[str], folder: str) -> list[str]:
    """Return the values to follow a loop with: each value if they are few, else each glob, else one unknown value."""
    values = paths.expand_all(words, folder)
    if 0 < len(values) <= MAX_ROUNDS:
        return values
    if 0 < len(words) <= MAX_ROUNDS:
        return words
    return [unknown(f"${variable}")]


def _shown_argv(argv: list[str]) -> list[str]:
    """Return an argv without marks. It always has a first word."""
    words = [shown(word) for word in argv if word != ANYWHERE]
    return words or [""]
