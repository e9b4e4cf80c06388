"""Matching the commands of a script against a line of the terms, such as `docker push *`."""

from .git import GLOBAL_VALUED
from .reader import read_pattern
from .script import Script
from .words import names

_SETTING_UP = names("cd pushd popd export set unset true : exit")

# Programs whose options may stand before a subcommand, with those of them that take a value.
_VALUED = {
    "git": GLOBAL_VALUED,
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
    """Whether each command of the pattern, which may hold globs, starts one that would really run."""
    spelled = [argv for spellings in script.spellings for argv in spellings]
    wanted = [_plainest(spellings) for spellings in read_pattern(pattern).spellings]
    wanted = [words for words in wanted if words[0] not in _SETTING_UP] or wanted
    return bool(wanted) and all(any(_starts_with(argv, words) for argv in spelled) for words in wanted)


def parts_matching(script: Script, patterns: list[str]) -> list[Script]:
    """For a script that matches: each command that does so alone, or else the whole."""
    singly = (Script(spellings=[spellings]) for spellings in script.spellings)
    return [part for part in singly if any(matches(part, pattern) for pattern in patterns)] or [script]


def _plainest(spellings: list[list[str]]) -> list[str]:
    """The innermost spelling that still names a program: `sudo *` does not mean every command."""
    return next((words for words in reversed(spellings) if not words[0].startswith("*")), spellings[0])


def _starts_with(argv: list[str], words: list[str]) -> bool:
    program = argv[0].rpartition("/")[2]
    if not _fits(program, words[0].rpartition("/")[2]):
        return False
    if "--help" in argv and "--help" not in words:  # reading about an act is not taking it
        return False
    positions = {1}  # in argv, where the next word of the pattern may stand
    for index, word in enumerate(words[1:]):
        if word == "*":
            positions = set(range(min(positions), len(argv) + 1))
            continue
        positions = _past_options(program, argv, positions, is_first=index == 0)
        positions = {at + 1 for at in positions if at < len(argv) and _fits(argv[at], word)}
        if not positions:
            return False
    return True


def _past_options(program: str, argv: list[str], positions: set[int], *, is_first: bool) -> set[int]:
    """The positions, and those that skipping options leads to. After a subcommand only known options are skipped."""
    if program not in _VALUED or (program == "git" and not is_first):
        return positions
    valued, reached = _VALUED[program].split(), set(positions)
    for at in range(min(positions), len(argv)):
        word = argv[at]
        if at not in reached or word in ("-h", "--help") or (program, word) == ("make", "-n"):
            continue
        if word in valued:
            lacks_value = (
                program == "make" and word in ("-j", "--jobs") and not "".join(argv[at + 1 : at + 2]).isdigit()
            )
            reached.add(at + (1 if lacks_value else 2))
        elif word.partition("=")[0] in valued or (is_first and (word.startswith(("-", "+")) or "=" in word)):
            reached.add(at + 1)
    return reached


def _fits(text: str, glob: str) -> bool:
    """Whether `glob`, in which only `*` and `?` are special, is the whole of `text`."""
    if "*" not in glob and "?" not in glob:
        return text == glob
    ends = {0}
    for character in glob:
        if character == "*":
            ends = set(range(min(ends), len(text) + 1))
        else:
            ends = {at + 1 for at in ends if at < len(text) and character in ("?", text[at])}
        if not ends:
            return False
    return len(text) in ends
