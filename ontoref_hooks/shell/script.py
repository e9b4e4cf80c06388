"""What reading a shell command gives."""

from __future__ import annotations

from ..record import Record


class Command(Record):
    """One simple command that would really run."""

    argv: list[str]  # unquoted, without wrappers; a word that cannot be known keeps its source text
    program: str  # the base name of argv[0]
    folder: str | None  # None if it cannot be known


class Script(Record):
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

    def matches(self, pattern: str) -> bool:
        """Whether a command that would really run starts with the words of `pattern`, which may hold globs."""
        programs = {argv[0].rpartition("/")[2] for spellings in self.spellings for argv in spellings}
        if not any(_mentions(pattern, program) for program in programs):
            return False
        from . import patterns

        return patterns.matches(pattern, self.spellings)

    def parts_matching(self, patterns: list[str]) -> list[Script]:
        """For a script that matches: each command that does so alone, or else the whole."""
        singly = (Script(spellings=[spellings]) for spellings in self.spellings)
        return [part for part in singly if any(map(part.matches, patterns))] or [self]

    def folders(self) -> list[str]:
        """The known folders that its commands run in, `git -C` included."""
        return list(dict.fromkeys(self.entered))

    def programs(self) -> list[str]:
        """Each program as written, with the wrappers and without the shell's builtins and functions."""
        return list(dict.fromkeys(self.started))

    def scripts(self) -> list[str]:
        """Absolute paths of the files that it executes, directly or through an interpreter."""
        return list(dict.fromkeys(self.executed))


def _mentions(pattern: str, program: str) -> bool:
    """False only if no word of the pattern can name the program."""
    if program in pattern or pattern.startswith("*"):
        return True
    globs = [word for word in pattern.replace("?", "*").split() if "*" in word and word != "*"]
    return any(all(part in program for part in glob.rpartition("/")[2].split("*")) for glob in globs)
