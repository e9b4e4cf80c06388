"""Matches the commands of a script against a pattern of the terms, such as `docker push *`."""

import os

from .effects import GIT_GLOBAL_VALUED
from .reader import read_pattern
from .script import Script
from .words import names

# In a pattern that has other commands, these are not required: `cd web && deploy` is matched by `deploy`.
_PREPARATIONS = names("cd pushd popd export set unset true : exit")

# Programs whose options may stand before a subcommand, each with its options that take a value.
_VALUED = {
    "git": GIT_GLOBAL_VALUED,
    "kubectl": "-n --namespace --context --kubeconfig --cluster --user -s --server --token --as -v --request-timeout",
    "helm": "-n --namespace --kube-context --kubeconfig",
    "docker": "-c --context -H --host -l --log-level --config -f --file -p --project-name --profile --env-file",
    "docker-compose": "-f --file -p --project-name --profile --env-file",
    "podman": "-c --connection --url --log-level",
    "gh": "-R --repo",
    "make": "-C --directory -f --file -I -j --jobs -l",
    "just": "-f --justfile -d --working-directory",
    "cargo": "-C -Z --config --color --manifest-path",
    "go": "-C",
    "npm": "--prefix -w --workspace --registry --loglevel",
    "pnpm": "-C --dir -F --filter",
    "yarn": "--cwd",
    "uv": "--directory --project",
    "poetry": "-C --directory -P --project",
    "pip": "--python --proxy --cache-dir",
    "aws": "--profile --region --output --endpoint-url",
    "gcloud": "--project --account --configuration",
    "systemctl": "-H --host -M --machine",
    "terraform": "",
}


def matches(script: Script, pattern: str) -> bool:
    """Return whether each command of the pattern, which may hold globs, is the start of one that the script runs."""
    required = [_innermost(spellings) for spellings in read_pattern(pattern).spellings]
    if not required:
        return False
    if any(words[0] not in _PREPARATIONS for words in required):
        required = [words for words in required if words[0] not in _PREPARATIONS]
    running = [argv for spellings in script.spellings for argv in spellings]
    return all(any(_starts_with(argv, words) for argv in running) for words in required)


def parts_matching(script: Script, patterns: list[str]) -> list[Script]:
    """Split a script that matches: return each command that matches by itself, or else the whole script."""
    parts = []
    for spellings in script.spellings:
        part = Script(spellings=[spellings])
        if any(matches(part, pattern) for pattern in patterns):
            parts.append(part)
    return parts or [script]


def _innermost(spellings: list[list[str]]) -> list[str]:
    """Return the innermost spelling that still names a program, since `sudo *` does not mean every command."""
    for words in reversed(spellings):
        if not words[0].startswith("*"):
            return words
    return spellings[0]


def _starts_with(argv: list[str], pattern: list[str]) -> bool:
    """Return whether a command starts with the pattern's words. Options between them are skipped, if they are known."""
    program = os.path.basename(argv[0])
    if not _glob_matches(os.path.basename(pattern[0]), program):
        return False
    if "--help" in argv and "--help" not in pattern:  # reading about an action is not taking it
        return False
    positions = {1}  # the places in argv where the pattern's next word may stand
    for index, word in enumerate(pattern[1:]):
        if word == "*":
            positions = set(range(min(positions), len(argv) + 1))
            continue
        positions = _skip_options(program, argv, positions, before_subcommand=index == 0)
        positions = {at + 1 for at in positions if at < len(argv) and _glob_matches(word, argv[at])}
        if not positions:
            return False
    return True


def _skip_options(program: str, argv: list[str], positions: set[int], *, before_subcommand: bool) -> set[int]:
    """Add the positions that are reached by skipping options. After the subcommand, only known options are skipped."""
    if program not in _VALUED or (program == "git" and not before_subcommand):
        return positions
    valued = _VALUED[program].split()
    reached = set(positions)
    for at in range(min(positions), len(argv)):
        word = argv[at]
        runs_nothing = word in ("-h", "--help") or (program == "make" and word == "-n")
        if at not in reached or runs_nothing:
            continue
        looks_like_an_option = word.startswith(("-", "+")) or "=" in word
        if word in valued and _value_follows(program, argv, at):
            reached.add(at + 2)
        elif word.partition("=")[0] in valued or (before_subcommand and looks_like_an_option):
            reached.add(at + 1)
    return reached


def _value_follows(program: str, argv: list[str], at: int) -> bool:
    if program == "make" and argv[at] in ("-j", "--jobs"):  # its number is optional
        return at + 1 < len(argv) and argv[at + 1].isdigit()
    return True


def _glob_matches(glob: str, text: str) -> bool:
    """Return whether `glob`, in which only `*` and `?` are special, matches the whole text. It never backtracks."""
    if "*" not in glob and "?" not in glob:
        return text == glob
    ends = {0}  # the places in the text where the part of the glob that is read so far may end
    for character in glob:
        if character == "*":
            ends = set(range(min(ends), len(text) + 1))
        else:
            ends = {at + 1 for at in ends if at < len(text) and character in ("?", text[at])}
        if not ends:
            return False
    return len(text) in ends
