"""The steps of a command line, and the cheap way to find them that serves an ordinary one."""

from __future__ import annotations

from .words import is_assignment, names, unquoted

SIMPLE, GROUP, SUBSHELL, BRANCH, LOOP, FUNCTION, UNREADABLE = range(7)

KEYWORDS = names("! { } if then elif else fi while until for select do done case esac function coproc")
_PLAIN = frozenset("-_./:=,+@%^*?~")
_JOINTS = ("&&", "||", "|", ";")
_REDIRECTIONS = (">>", ">&", "&>", ">", "<")


class Step:
    """A simple command, or a compound one with a `body`. A loop's words are its variable and then its values."""

    def __init__(self, form: int = SIMPLE) -> None:
        self.form = form
        self.words: list[str] = []
        self.body: list[Step] = []
        self.substitutions: list[list[Step]] = []
        self.outputs: list[str] = []
        self.stdin: str | None = None  # the text of a heredoc or a here-string
        self.joint = ";"  # the operator that follows it

    def redirect(self, operator: str, target: str) -> None:
        if operator == "<<<":
            self.stdin = target
        elif ">" in operator and not (operator == ">&" and (target.isdigit() or target == "-")):
            self.outputs.append(target)


def split(text: str) -> list[Step] | None:
    """The steps of plain words, simple quotes, redirections and `&&`, `||`, `|` or `;`. None for anything else."""
    tokens = _tokens(text.strip(" \t\n"))
    if tokens is None:
        return None
    steps, redirection = [Step()], ""
    for operator, word in tokens:
        step = steps[-1]
        if operator and (redirection or not step.words):
            return None
        if operator in _JOINTS:
            step.joint = operator
            steps.append(Step())
        elif operator:
            redirection = operator
        elif redirection:
            step.redirect(redirection, word)
            redirection = ""
        elif word in KEYWORDS and all(is_assignment(before) or before == "time" for before in step.words):
            return None
        else:
            step.words.append(word)
    return steps if steps[-1].words and not redirection else None


def _tokens(text: str) -> list[tuple[str, str]] | None:
    """Pairs of an operator and a word, of which one is meant."""
    tokens: list[tuple[str, str]] = []
    at = 0
    while at < len(text):
        if text[at] in " \t":
            at += 1
        elif text.startswith(_JOINTS + _REDIRECTIONS, at):
            operator = next(operator for operator in _JOINTS + _REDIRECTIONS if text.startswith(operator, at))
            tokens.append((operator, ""))
            at += len(operator)
        else:
            word, end = _word(text, at)
            if end == at:
                return None
            is_descriptor = text[at:end].isdigit() and text.startswith(("<", ">"), end)
            if not is_descriptor:
                tokens.append(("", word))
            at = end
    return tokens


def _word(text: str, at: int) -> tuple[str, int]:
    """The word that starts at `at`, as far as it is simple, and where that ends."""
    parts = []
    while at < len(text):
        character = text[at]
        if character in "'\"":
            end = text.find(character, at + 1)
            inside = text[at + 1 : end]
            if end < 0 or (character == '"' and _expands(inside)):
                break
            parts.append(inside)
            at = end + 1
        elif character.isalnum() or character in _PLAIN:
            parts.append(unquoted(character) if character in _PLAIN else character)
            at += 1
        else:
            break
    return "".join(parts), at


def _expands(quoted: str) -> bool:
    return quoted.endswith("\\") or any(special in quoted for special in ("$", "`", "\\\\", "\\\n"))
