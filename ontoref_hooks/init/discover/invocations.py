"""The commands in a line of shell code, each with the folder and the variables that it runs with."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ... import shell
from ...shell import Form, Statement
from .model import UNTOLD, Origin

# The wrappers that `init` knows. The first kind choose the environment or measure coverage, and may install on the
# way, so the tool is started without them. The second kind stay in front of it.
_LEFT_OUT = {"env", "cross-env", "time", "timeout", "nice", "exec", "command", "python", "coverage", "c8", "nyc"}
_LEFT_OUT |= {"npx", "bunx", "npm", "pnpm", "yarn", "uv", "uvx", "pipx", "poetry", "pdm", "pipenv", "rye"}
_KEPT = {"dotenv", "dotenvx", "bundle"}
_IDLE = {"echo", "printf", "true", ":", "set", "exit", "clear"}


class Invocation(Struct, frozen=True):
    origin: Origin
    words: list[str]  # as `shell` marks them, without wrappers; none for a loop or a branch
    wrappers: list[str] = []
    text: str = ""  # as written


def commands_in(line: str, origin: Origin) -> Iterator[Invocation]:
    """Of a pipeline or of `a || b`, only the first. After a syntax error, the words would be a guess."""
    statements = shell.parse_text(line)
    return _walk([each for each in statements if each.form is Form.UNREADABLE] or statements, origin)


def _walk(statements: list[Statement], origin: Origin) -> Iterator[Invocation]:
    for before, statement in zip([Statement(), *statements], statements, strict=False):
        words = [word for word in statement.words if shell.shown(word) not in ("$@", "$*")]
        program = "".join(words[:1])
        if before.joint in ("|", "||") or (program in _IDLE and statement.joint != "|"):
            continue
        if statement.form in (Form.GROUP, Form.SUBSHELL):
            yield from _walk(statement.body, origin)
        elif statement.form is not Form.SIMPLE:
            yield Invocation(origin, [])
        elif program == "cd":
            if not (package := origin.package.enter(words[-1])):
                yield Invocation(origin, [])
                return
            origin = replace(origin, package=package)
        elif program == "export" or all(map(shell.is_assignment, words)):
            origin = _with_variables(origin, words)
        elif program in ("source", "."):
            origin = origin if words[-1].endswith("/activate") else replace(origin, env=(*origin.env, UNTOLD))
        else:
            yield from _unwrapped(words, origin)


def _unwrapped(written: list[str], origin: Origin) -> Iterator[Invocation]:
    start = next(at for at, word in enumerate(written) if not shell.is_assignment(word))
    inner, words, kept = _with_variables(origin, written[:start]), written[start:], list[str]()
    if words[0] in ("yarn", "pnpm", "bun") and len(words) > 1 and not _is_script(words, origin):
        words = words[2:] if words[1] == "run" else words[1:]  # these also run the programs in node_modules
    layers, folder, _ = shell.unwrap(words, "/root")
    for wrapped in layers[1:]:
        name, wrapper = shell.known_as(words[0]), words[: len(words) - len(wrapped)]
        if name not in _LEFT_OUT | _KEPT or any(re.match(r"--(env-file|filter)|-F$", word) for word in wrapper):
            break
        kept += wrapper if name in _KEPT else []
        inner, words = inner if name in _KEPT else _with_variables(inner, wrapper), wrapped
    inner = replace(inner, package=inner.package.enter(folder.replace("/root", ".", 1)) or inner.package)
    if words[0] in ("sh", "bash") and len(words) > 2 and re.fullmatch(r"-\w*c", words[1]) and not kept:
        yield from commands_in(shell.shown(words[2]), replace(inner, bash=words[0] == "bash"))
    else:
        yield Invocation(inner, words, kept, shell.spelled(written[start:]))


def _is_script(words: list[str], origin: Origin) -> bool:
    name = words[2] if words[1] == "run" and len(words) > 2 else words[1]
    scripts = origin.package.data("package.json").get("scripts")
    return (isinstance(scripts, dict) and name in scripts) or not origin.package.home_of(name)


def _with_variables(origin: Origin, words: list[str]) -> Origin:
    """A value that a command would have to print is not worked out."""
    assignments = (shell.spelled([word]) for word in words if shell.is_assignment(word))
    return replace(origin, env=(*origin.env, *(UNTOLD if re.search(r"\$\(|`", each) else each for each in assignments)))
