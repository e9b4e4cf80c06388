"""Finds a runner in the user's command: in its text, or behind `make`, `npm test` or a script, by a shim on PATH."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from .. import shell

_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`|\\.|[^\s;&|<>()'"`\\])+"""
_END_OF_WORD = r"(?![^\s;&|)])"
# The next word of a command, unless it is a redirection or a comment.
_ARGUMENT = re.compile(rf"(?:[ \t]|\\\n)+(?!\d*[<>]|#)({_WORD})")

# Version managers (mise, nodenv, asdf) have shims of their own, which search PATH again. If they found ours and we
# found theirs, the two would call each other for ever. So our folder is taken off PATH. A script that puts it back
# leaves a note of the call, and if that same call comes back to us, it goes to the next program on PATH.
_PRELUDE = r"""
shim_note_call() {
    shim_call=$(printf '%.2000s' "$shim_program $PWD $*")
}

exec_with_shim() {
    shim_note_call "$@"
    export ONTOREF_SHIM_CALL="$shim_call" ONTOREF_SHIM_TRIED="$shim_tried:$real:" PATH="$shim_folder:$PATH"
    exec "$real" "$@"
}

shim_tried=
if [ -n "$ONTOREF_SHIM_CALL" ]; then
    shim_note_call "$@"
    [ "$shim_call" = "$ONTOREF_SHIM_CALL" ] && shim_tried=$ONTOREF_SHIM_TRIED
fi
unset ONTOREF_SHIM_CALL ONTOREF_SHIM_TRIED

real= shim_path= shim_rest=$PATH:
while [ -n "$shim_rest" ]; do
    shim_entry=${shim_rest%%:*}
    shim_rest=${shim_rest#*:}
    shim_candidate=${shim_entry:-.}/$shim_program
    [ "$shim_candidate" -ef "$shim_folder/$shim_program" ] && continue
    shim_path=$shim_path:$shim_entry
    case $shim_tried in *":$shim_candidate:"*) continue ;; esac
    if [ -z "$real" ] && [ -f "$shim_candidate" ] && [ -x "$shim_candidate" ]; then
        real=$shim_candidate
    fi
done
PATH=${shim_path#:}

if [ -z "$real" ]; then
    echo "$shim_program: not found" >&2
    exit 127
fi
if [ -n "$shim_tried" ]; then
    exec_with_shim "$@"
fi
"""


class CallText(Struct, frozen=True):
    """The user's command, split around the arguments of one call in it."""

    before: str  # all of the command up to the first argument
    arguments: list[str]  # as they are written, with their quotes
    after: str

    def with_arguments(self, arguments: list[str]) -> str:
        return " ".join([self.before, *arguments]) + self.after


def only_call(command: str, pattern: str) -> CallText | None:
    """Return the call that starts with a pattern, if the command holds just one, and holds it outside quotes."""
    word_starts = {word.start() for word in re.finditer(_WORD, command)}
    found = [call for call in re.finditer(pattern + _END_OF_WORD, command) if call.start() in word_starts]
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


def env_with_shim(program: str, script: str, env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Write a shim under `folder`, and return an environment in which its `script` runs in place of a program.

    The script has the program's arguments in `"$@"` and the real program's path in `$real`. It goes on in one of two
    ways, and a script that just comes to its end takes the first:

        exec "$real" "$@"      the program and all that it starts see the user's own PATH, with no trace of the shim
        exec_with_shim "$@"    what the program starts meets the shim again, as the commands that npm runs must

    After `exec_with_shim`, two variables named `ONTOREF_SHIM_*` are set, until the next call of the shim removes them.
    """
    shims = folder / f"shim-{program}"
    shims.mkdir(exist_ok=True)
    variables = f"shim_program={shlex.quote(program)} shim_folder={shlex.quote(str(shims))}"
    text = f'#!/bin/sh\n{variables}\n{_PRELUDE}\n{script}\nexec "$real" "$@"\n'
    (shims / program).write_bytes(os.fsencode(text))
    (shims / program).chmod(0o700)
    return {**env, "PATH": f"{shims}{os.pathsep}{env.get('PATH', os.defpath)}"}
