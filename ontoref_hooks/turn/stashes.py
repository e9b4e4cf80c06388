"""A stash that the turn made holds only what was in the tree, so popping it brings in nobody else's work."""

import shlex
from collections.abc import Collection

from .. import shell

_UNPACKING = ("pop", "apply", "branch")
_DROPPING = ("pop", "drop", "branch")
_OTHER_VERBS = ("list", "show", "clear", "create", "store")


def uses(script: shell.Script) -> bool:
    return any(command.program == "git" and "stash" in command.argv for command in script.commands)


def left_by(script: shell.Script, listed: list[str], own: Collection[str]) -> int | None:
    """How many stashes there are after a command in which git unpacks none but the turn's; None after any other.

    `listed` holds those there are now. A push with nothing to save makes none, so the count has to be checked.
    """
    is_own = [stash in own for stash in listed]
    for command in script.commands:
        if command.program != "git" or "stash" not in command.argv:
            if shell.read_pattern(shlex.join(command.argv)).brings:
                return None
            continue
        verb, *rest = [word for word in command.argv[command.argv.index("stash") + 1 :] if word[:1] != "-"] or [""]
        number = rest[0].removeprefix("stash@{").removesuffix("}") if rest else "0"
        if verb not in (*_UNPACKING, *_DROPPING, *_OTHER_VERBS):
            is_own.insert(0, True)
        elif verb not in _OTHER_VERBS:
            if not number.isdecimal() or int(number) >= len(is_own) or (verb in _UNPACKING and not is_own[int(number)]):
                return None
            if verb in _DROPPING:
                del is_own[int(number)]
    return len(is_own)
