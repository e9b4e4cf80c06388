"""The data of reading shell code: parsed statements, the effect of one command, and the result for a whole script."""

from enum import Enum, auto

from msgspec import Struct

MAX_TEXT = 256_000  # characters
MAX_DEPTH = 32  # of subshells, substitutions, blocks, functions, wrappers and shells within shells
MAX_COMMANDS = 2_000  # commands followed, counting each round of a loop
MAX_WORDS = 2_000  # in one command
MAX_PIPES = 1_000  # in one line; with more, the parser takes seconds over an error and cannot be stopped
MAX_SECONDS = 1  # the parser is quadratic on some short texts, so size alone does not bound the time

TOO_LONG = f"more than {MAX_TEXT:,} characters"
TOO_DEEP = f"nesting deeper than {MAX_DEPTH}"
TOO_MANY = f"more than {MAX_COMMANDS:,} commands"
TOO_WIDE = f"more than {MAX_WORDS:,} words in a command"
TOO_PIPED = f"more than {MAX_PIPES:,} pipes in a line"
TOO_SLOW = f"more than {MAX_SECONDS} s to read"


class LimitReached(Exception):
    """Reading stopped at one of the limits above. The message names it."""


class Form(Enum):
    """The kind of a statement."""

    SIMPLE = auto()
    GROUP = auto()
    SUBSHELL = auto()
    BRANCH = auto()  # a body that may or may not run: `if`, `case` and `while`
    LOOP = auto()  # `for` over a list of words
    FUNCTION = auto()
    UNREADABLE = auto()


class ShellStatement(Struct):
    """A simple command, or a compound one with a `body`, before anything in it is expanded."""

    form: Form = Form.SIMPLE
    words: list[str] = []  # for a loop: its variable, then its values
    body: list["ShellStatement"] = []
    substitutions: list[list["ShellStatement"]] = []  # the commands in each $(...) of its words
    outputs: list[str] = []  # the files that its output is redirected to
    stdin: str | None = None  # the text of a heredoc or a here-string
    joint: str = ";"  # the operator that follows it: ;, &&, ||, | or &

    @property
    def is_empty(self) -> bool:
        return self.form == Form.SIMPLE and not (self.words or self.outputs or self.substitutions)

    def redirect(self, operator: str, target: str) -> None:
        """Record a redirection, such as `> target`."""
        copies_a_descriptor = operator == ">&" and (target.isdigit() or target == "-")
        if operator == "<<<":
            self.stdin = target
        elif ">" in operator and not copies_a_descriptor:
            self.outputs.append(target)


class Effect(Struct, kw_only=True):
    """What one program does with its arguments. Its words keep their marks (see `words`)."""

    writes: list[str] = []
    folder: str = ""  # the folder that `writes` are relative to, if the program changes folder itself
    git_updates_files: bool = False
    opaque: bool = False  # it may write files other than `writes`
    script: list[str] = []  # the file that it interprets, then that file's arguments
    code: str | None = None  # shell code that it runs, as `sh -c` and `eval` do
    arguments: list[str] | None = None  # that code's $1, $2 and so on
    commands: list[list[str]] = []  # other commands that it starts, as `find -exec` does


class Command(Struct, kw_only=True):
    """One simple command that would really run."""

    argv: list[str]  # unquoted, without wrappers; a word whose value is unknown keeps its source text
    program: str  # the base name of argv[0]
    folder: str | None  # None if it is unknown
    opaque: bool = False  # it may write files that its arguments do not name


class Script(Struct, kw_only=True):
    """What a piece of shell code would do."""

    commands: list[Command] = []
    writes: list[str] = []  # the absolute paths of the files and folders that it is known to write
    writes_anywhere: bool = False  # it is known to write, but not where, as in `rm "$file"`
    git_updates_files: bool = False  # as in `git pull`; those files are not in `writes`
    opaque: bool = False  # it runs a program that may or may not write, such as `make`
    limit: str = ""  # why reading stopped early, if it did

    # Each command's argv with and without each wrapper, the outermost first. `sudo sh deploy.sh` has the spellings
    # `sudo sh deploy.sh`, `sh deploy.sh` and `deploy.sh`.
    spellings: list[list[list[str]]] = []
    # These may hold repeats, which the methods below leave out.
    all_folders: list[str] = []
    all_programs: list[str] = []
    all_scripts: list[str] = []

    def folders(self) -> list[str]:
        """Return the known folders that its commands run in, including those of `git -C`."""
        return list(dict.fromkeys(self.all_folders))

    def programs(self) -> list[str]:
        """Return each program as it is written, with wrappers but without the shell's builtins and functions."""
        return list(dict.fromkeys(self.all_programs))

    def scripts(self) -> list[str]:
        """Return the absolute paths of the files that it executes, directly or through an interpreter."""
        return list(dict.fromkeys(self.all_scripts))
