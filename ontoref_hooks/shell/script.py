"""What reading a shell command gives."""

from msgspec import Struct


class Effect(Struct, kw_only=True):
    writes: list[str] = []  # marked words
    folder: str = ""  # what they are relative to, if the program changes folder itself
    brings: bool = False
    opaque: bool = False
    script: list[str] = []  # the file that it interprets, with that file's arguments
    code: str | None = None  # shell code that it stands for,
    arguments: list[str] | None = None  # and that code's $1, $2 ...
    commands: list[list[str]] = []  # that it runs besides


class Command(Struct, kw_only=True):
    """One simple command that would really run."""

    argv: list[str]  # unquoted, without wrappers; a word that cannot be known keeps its source text
    program: str  # the base name of argv[0]
    folder: str | None  # None if it cannot be known
    opaque: bool = False  # it may do more than read, and than its plain writes


class Script(Struct, kw_only=True):
    commands: list[Command] = []
    writes: list[str] = []  # absolute paths of the files and folders that it plainly writes
    writes_anywhere: bool = False  # it plainly writes, and where cannot be told
    brings: bool = False  # git brings content into the tree, which is no plain write
    opaque: bool = False  # it runs something that might write in other ways
    limit: str = ""  # why reading stopped early, if it did

    # For each command, its argv from each wrapper inwards, and last from the script that an interpreter is given.
    spellings: list[list[list[str]]] = []
    entered: list[str] = []
    started: list[str] = []
    executed: list[str] = []

    def folders(self) -> list[str]:
        """The known folders that its commands run in, `git -C` included."""
        return list(dict.fromkeys(self.entered))

    def programs(self) -> list[str]:
        """Each program as written, with the wrappers and without the shell's builtins and functions."""
        return list(dict.fromkeys(self.started))

    def scripts(self) -> list[str]:
        """Absolute paths of the files that it executes, directly or through an interpreter."""
        return list(dict.fromkeys(self.executed))
