"""Shell code as it is parsed, before anything is followed or expanded."""

from enum import Enum, auto

from msgspec import Struct


class Form(Enum):
    SIMPLE = auto()
    GROUP = auto()
    SUBSHELL = auto()
    BRANCH = auto()
    LOOP = auto()
    FUNCTION = auto()
    UNREADABLE = auto()


class Statement(Struct):
    """A simple command, or a compound one with a `body`. A loop's words are its variable and then its values."""

    form: Form = Form.SIMPLE
    words: list[str] = []
    body: list["Statement"] = []
    substitutions: list[list["Statement"]] = []
    outputs: list[str] = []
    stdin: str | None = None  # the text of a heredoc or a here-string
    joint: str = ";"  # the operator that follows it

    def redirect(self, operator: str, target: str) -> None:
        if operator == "<<<":
            self.stdin = target
        elif ">" in operator and not (operator == ">&" and (target.isdigit() or target == "-")):
            self.outputs.append(target)
