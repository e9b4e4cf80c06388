"""Words after quote removal, the options among them, and the limits of reading.

A word is a plain string, so that it can be sliced and joined, with two marks for what the quotes would have told:
`LIVE` stands before an unquoted character that the shell expands, and a pair of `GAP` encloses the source text of
a part whose value is not known.
"""

import os
import re
import shlex
from collections.abc import Iterable

MAX_TEXT = 256_000  # characters
MAX_DEPTH = 32  # of subshells, substitutions, blocks, functions, wrappers and shells within shells
MAX_COMMANDS = 2_000  # commands followed, with each round of a loop
MAX_WORDS = 2_000  # of one command
MAX_PIPES = 1_000  # in one line; after more, the parser takes seconds over an error and cannot be stopped
MAX_SECONDS = 1  # the parser is quadratic on some short texts, so size alone does not bound the time

TOO_LONG = f"more than {MAX_TEXT:,} characters"
TOO_DEEP = f"nesting deeper than {MAX_DEPTH}"
TOO_MANY = f"more than {MAX_COMMANDS:,} commands"
TOO_WIDE = f"more than {MAX_WORDS:,} words in a command"
TOO_PIPED = f"more than {MAX_PIPES:,} pipes in a line"
TOO_SLOW = f"more than {MAX_SECONDS} s to read"

GAP = "\0"
LIVE = "\1"
ANYWHERE = GAP + GAP  # a word of which nothing is known, not even a source text
_EXPANDING = str.maketrans({character: LIVE + character for character in "*?[{~"})


class LimitReached(Exception):
    """Reading stopped; the message names the limit."""


def cleaned(text: str) -> str:
    """The text with nothing that could pass for a mark, or that a file name cannot hold."""
    text = text.encode("utf-8", "surrogatepass").decode("utf-8", "replace")
    return text.replace(GAP, "\ufffd").replace(LIVE, "\ufffd")


def unquoted(text: str) -> str:
    return text.translate(_EXPANDING)


def unknown(source: str) -> str:
    return GAP + source + GAP


def shown(word: str) -> str:
    return word.replace(GAP, "").replace(LIVE, "")


def spelled(words: Iterable[str]) -> str:
    """Shell text that gives these words again."""
    return " ".join(map(_spelled, words))


def _spelled(word: str) -> str:
    if is_assignment(word) and not word.endswith("="):
        name, _, value = word.partition("=")
        return f"{name}={_spelled(value)}"
    if is_exact(word):
        return shlex.quote(word)
    parts = word.split(GAP)
    parts[::2] = (
        re.sub(rf"{LIVE}(.)|[^\w@%+=:,./\]}}-]", lambda at: at[1] or shlex.quote(at[0]), p) for p in parts[::2]
    )
    parts[1::2] = (f'"{source}"' if LIVE not in source else shown(source) for source in parts[1::2])
    return "".join(parts)


def is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.removesuffix("+").isidentifier()


def locate(word: str, folder: str) -> str:
    """The word as a path from `folder`. Either may hold marks; a word that starts unknown may be absolute."""
    path = word if word.startswith(("/", GAP)) else f"{folder}/{word}"
    known, gap, rest = path.partition(GAP)
    if not gap:
        return os.path.normpath("/" + path.lstrip("/"))
    above, slash, start = known.rpartition("/")
    return (locate(above + slash, "/").rstrip("/") + slash if slash else "") + start + gap + rest


def is_exact(word: str) -> bool:
    return GAP not in word and LIVE not in word


def is_known(word: str) -> bool:
    """Whether its value rests on no variable or command, but for those that name the folder and the home."""
    return all(re.fullmatch(r"\$\{?(PWD|HOME)\}?", shown(source)) for source in word.split(GAP)[1::2])


def own_glob(word: str) -> str:
    """The word for a program that expands `'src/*.ts'`, `**` or `./...` itself: only what precedes that is known."""
    known, glob, rest = word.replace("...", "*").partition("*")
    if not glob or (known.endswith(LIVE) and not rest.startswith(LIVE + "*")):
        return word
    return (known.removesuffix(LIVE) or "./") + ANYWHERE


class Options:
    """Arguments sorted as getopt would. Names of options are given in one string, with spaces between them.

    `valued` names those that take a value; `-i?` takes one only if it is attached. With `leading`, the first
    operand ends the options, as it does for a program that runs another.
    """

    def __init__(self, arguments: list[str], valued: str = "", *, leading: bool = False) -> None:
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takers = valued.split()
        rest = iter(arguments)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                self.given.append((name, next(rest, "") if name in takers and not equals else value))
            elif word.startswith("-") and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    name = "-" + letter
                    if name in takers or name + "?" in takers:
                        self.given.append((name, word[end:] or (next(rest, "") if name in takers else "")))
                        break
                    self.given.append((name, ""))
            else:
                self.operands += [word, *rest] if leading else [word]

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]

    def has(self, names: str) -> bool:
        return bool(self.values(names))


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())
