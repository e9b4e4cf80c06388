"""Plain chains of commands, as words that keep their quotes so that they can be edited and joined again."""

import re
import shlex

from .tools import PROGRAMS

_TOKEN = re.compile(r"""#[^\n]*|((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|<>()])+)|(&&|[;\n])|(\S)""")
_KEYWORDS = {"if", "for", "while", "until", "case", "function", "{", "!", "[[", "[", "test", "find", "xargs", "eval"}
_ENDINGS = re.compile(r"\s*(\|\|\s*(true|:|exit \d+)|2>&1)(?=\s*($|&&|;))")

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")

# These set up an environment, or measure coverage, around the real command. Some of them install on the way.
WRAPPERS = (
    *("npx", "bunx", "npm exec", "pnpm exec", "yarn exec", "bun x", "c8", "nyc", "cross-env", "env", "time", "exec"),
    *("uv run", "poetry run", "pdm run", "pipenv run", "rye run"),
)
_STARTS = {*PROGRAMS, "python3", "coverage", "npm", "pnpm", "yarn", "make"}


def chain(line: str) -> list[list[str]] | None:
    """The commands of `a && b; c`, or None if the line uses any more of the shell than that."""
    commands: list[list[str]] = [[]]
    for word, separator, other in _TOKEN.findall(_ENDINGS.sub("", line.replace("\\\n", " "))):
        if other or re.search(r"\$\(|`", word) or (word in _KEYWORDS and not commands[-1]):
            return None
        if separator:
            commands.append([])
        elif word and word.strip('"') not in ("$@", "$*"):
            commands[-1].append(word)
    return [words for words in commands if words]


def hides_failure(line: str) -> bool:
    return bool(re.search(r"\|\|\s*(true|:|exit 0)", line))


def unquote(word: str) -> str:
    return "".join(shlex.split(word))


def has_variable(word: str) -> bool:
    """Whether the word's value is not known until it runs."""
    expanded = re.sub(r"""("(?:\\.|[^"\\])*")|'[^']*'|\\.""", lambda part: part[1] or "", word)
    return bool(re.search(r"`|\$(?!\{?(PWD|HOME|PATH|PYTHONPATH)\b)[\w{(]", expanded))


def unwrap(words: list[str]) -> tuple[list[str], list[str]]:
    """The variables that a command sets, and the command itself without its wrappers."""
    if words and ASSIGNMENT.match(words[0]):
        env, inner = unwrap(words[1:])
        return [words[0], *env], inner
    for wrapper in map(str.split, WRAPPERS):
        if words[: len(wrapper)] == wrapper:
            return unwrap(_past_options(words[len(wrapper) :]))
    if words[:2] == ["coverage", "run"]:
        start = next((at for at, word in enumerate(words) if word == "-m" or word.endswith(".py")), len(words))
        return unwrap(["python", *words[start:]])
    if len(words) > 2 and re.search(r"(^|/)python[\d.]*$", words[0]) and words[1] == "-m" and words[2] in _STARTS:
        return unwrap(words[2:])
    return [], words


def _past_options(words: list[str]) -> list[str]:
    if not words or not words[0].startswith("-"):
        return words
    # Which options take a value is not known, so a familiar program is the surest sign of where they end.
    familiar = [at for at, word in enumerate(words) if word in _STARTS and words[at - 1] not in ("--with", "-p")]
    bare = [at for at, word in enumerate(words) if not word.startswith("-")]
    return words[(familiar or bare or [len(words)])[0] :]
