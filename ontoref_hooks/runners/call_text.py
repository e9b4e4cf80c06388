"""Finds a runner's call in the text of the user's command, so that its arguments can be rewritten and the rest kept."""

import os
import re

from msgspec import Struct

from .. import shell

_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`|\\.|[^\s;&|<>()'"`\\])+"""
_ARGUMENT = re.compile(rf"(?:[ \t]|\\\n)+(?!\d*[<>]|#)({_WORD})")


class CallText(Struct, frozen=True):
    before: str  # all of the command up to the first argument
    arguments: list[str]  # as they are written, with their quotes
    after: str

    def with_arguments(self, arguments: list[str]) -> str:
        return " ".join([self.before, *arguments]) + self.after


def only_call(command: str, pattern: str) -> CallText | None:
    """Return the call that starts with a pattern, if the command holds just one, and holds it outside quotes."""
    starts = {word.start() for word in re.finditer(_WORD, command)}
    found = [call for call in re.finditer(rf"{pattern}(?![^\s;&|)])", command) if call.start() in starts]
    if len(found) != 1:
        return None
    end = found[0].end()
    arguments = []
    while argument := _ARGUMENT.match(command, end):
        arguments.append(argument[1])
        end = argument.end()
    return CallText(command[: found[0].end()], arguments, command[end:])


def calls_of(program: str, command: str) -> list[list[str]]:
    """Return the arguments of each call that shell text plainly makes of a program."""
    if program not in command:
        return []
    return [call.argv[1:] for call in shell.read(command, os.devnull).commands if call.program == program]
