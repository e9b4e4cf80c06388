"""The arguments of `cargo test` and `cargo nextest run`."""

from collections.abc import Collection, Sequence
from typing import Self

from msgspec import Struct


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SELECTION = names("-p --package --workspace --all --exclude")
FILTER = ""  # the name of a word that is no option
_TAKES_A_VALUE = names("""
    -p --package --exclude --bin --example --test --bench -F --features -j --jobs --profile --target --target-dir
    --manifest-path --lockfile-path --message-format --color --config -Z -E --filterset --filter-expr -P --cargo-profile
    --build-jobs --test-threads --retries --max-fail --no-tests --run-ignored --partition --status-level --config-file
    --final-status-level --failure-output --success-output --show-progress --message-format-version --tool-config-file
    --user-config-file --archive-file --workspace-remap --flaky-result --stress-count --stress-duration
    --cargo-message-format --max-progress-running --skip --format --logfile --shuffle-seed
""")
_SUBCOMMANDS = (["test"], ["t"], ["nextest", "run"], ["nextest", "r"])


class Option(Struct, frozen=True):
    name: str
    value: str
    words: list[str]  # as it was written


class CargoArguments(Struct, frozen=True):
    options: list[Option]
    for_binary: list[str]  # what follows `--`

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        options = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                break
            if word in _TAKES_A_VALUE:
                value = next(rest, "")
                options.append(Option(word, value, [word, value]))
            elif word.startswith("--"):
                name, _, value = word.partition("=")
                options.append(Option(name, value, [word]))
            elif word.startswith("-"):
                options.append(Option(word[:2], word[2:].removeprefix("="), [word]))
            else:
                options.append(Option(FILTER, word, [word]))
        return cls(options, list(rest))

    def values(self, wanted: Collection[str]) -> list[str]:
        return [option.value for option in self.options if option.name in wanted]

    def has(self, wanted: Collection[str]) -> bool:
        return bool(self.values(wanted))

    def words_of(self, wanted: Collection[str]) -> list[str]:
        return [word for option in self.options if option.name in wanted for word in option.words]

    def words_without(self, unwanted: Collection[str]) -> list[str]:
        return [word for option in self.options if option.name not in unwanted for word in option.words]


def split_at_subcommand(words: list[str]) -> tuple[list[str], list[str], list[str]] | None:
    """Return what precedes the subcommand, the subcommand and the rest, or None if cargo is not asked to run tests."""
    start = 0
    while start < len(words) and words[start].startswith(("+", "-")):
        start += 2 if words[start] in _TAKES_A_VALUE else 1
    for subcommand in _SUBCOMMANDS:
        end = start + len(subcommand)
        if words[start:end] == subcommand:
            return words[:start], subcommand, words[end:]
    return None
