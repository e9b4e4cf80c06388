"""The arguments of `cargo test` and nextest, the crates of the workspace, and those that a change reaches."""

import os
import re
import subprocess
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from ...suites.model import Candidate, Edit, Suite

METADATA = ["metadata", "--no-deps", "--format-version=1"]
_LONGEST_METADATA = 20.0  # seconds
_DEPENDANT_ODDS = 0.3
_UNSURE_ODDS = 0.1  # for a crate that cannot be shown to be unreached
_PATH_UPWARDS = re.compile(r'"/?(\.\./[^"\s]*)"')
_BUILD_SCRIPT_LOOKS_UP = re.compile(r'"\.\.|\.parent\(\)|\.ancestors\(\)')


def option_names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SELECTION = option_names("-p --package --workspace --all --exclude")
FILTER = ""  # a word that is no option filters tests by name, and is parsed as an `Option` with this name
_TAKES_A_VALUE = option_names("""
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
    words: list[str]  # the option and its value, as they were written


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


# The workspace


class Target(Struct):
    name: str
    kind: list[str]
    src_path: str
    doctest: bool = False


class Dependency(Struct):
    name: str
    path: str = ""


class Crate(Struct):
    name: str
    id: str
    manifest_path: str
    targets: list[Target]
    dependencies: list[Dependency]

    @property
    def folder(self) -> str:
        return os.path.dirname(self.manifest_path)

    def label_of(self, target: Target) -> str:
        """Return the part of a test's id that names its binary."""
        return os.path.relpath(target.src_path, self.folder)

    def has_harness(self, target: Target) -> bool:
        """Tell whether a target is built with Rust's own test harness. If it is not, it has a `main` of its own."""
        manifest = read_toml(Path(self.manifest_path))
        if target.kind[0] in ("test", "bench", "example", "bin"):
            tables = [table for table in manifest.get(target.kind[0], []) if table.get("name") == target.name]
        else:
            tables = [manifest.get("lib", {})]
        return all(table.get("harness", True) for table in tables)


class CargoWorkspace(Struct):
    packages: list[Crate]
    workspace_root: str
    target_directory: str
    build_directory: str = ""
    workspace_default_members: list[str] | None = None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}


def names_by_folder(suite: Suite) -> dict[str, str]:
    """Return the name of each crate. A manifest that cannot be read counts too, so that its failure is reported."""
    names = {}
    for file in suite.files:
        if os.path.basename(file) == "Cargo.toml":
            manifest = read_toml(suite.root / file)
            if "package" in manifest or not manifest:
                names[os.path.dirname(file) or "."] = str(manifest.get("package", {}).get("name", ""))
    return names or _crates_above(suite)


def _crates_above(suite: Suite) -> dict[str, str]:
    """Find the crates of a check whose scope, such as `src/**`, holds no manifest."""
    folders = {parent for file in suite.files for parent in Path(file).parents}
    manifests = {str(folder): read_toml(suite.root / folder / "Cargo.toml") for folder in sorted(folders)}
    return {folder: str(table["package"].get("name", "")) for folder, table in manifests.items() if "package" in table}


def with_dependants(crates: Collection[Crate], folders: Iterable[str]) -> set[str]:
    """Return these folders, and those of the crates that depend on them.

    A dependency is matched by its name too, since `[patch]` can point one that has no path at a crate of the workspace.
    """
    found = set(folders)
    while True:
        found_names = {crate.name for crate in crates if crate.folder in found}
        more = {
            crate.folder
            for crate in crates
            if any(used.path in found or used.name in found_names for used in crate.dependencies)
        }
        if more <= found:
            return found
        found |= more


def reached(suite: Suite, edits: Sequence[Edit]) -> list[Candidate]:
    """Return the changed crates and their dependants; or all crates, if more than their Rust source has changed."""
    if not edits:
        return []
    folders = list(names_by_folder(suite))
    crates = _crates_in(suite, folders)
    owners = {edit.path: _owner_of(str(suite.root / edit.path), crates) for edit in edits}
    changed = {owner for owner in owners.values() if owner}
    users = _crates_that_look_at(suite, crates, [str(suite.root / edit.path) for edit in edits])
    dependants = with_dependants(crates.values(), changed | users)
    reaches_all = any(edit.is_input or not edit.path.endswith(".rs") or not owners[edit.path] for edit in edits)
    candidates = []
    for folder in folders:
        path = str(suite.root / folder)
        if path in changed:
            candidates.append(Candidate(folder, 1.0))
        elif path in dependants:
            candidates.append(Candidate(folder, _DEPENDANT_ODDS))
        elif reaches_all or path not in crates:
            candidates.append(Candidate(folder, _UNSURE_ODDS))
    return candidates


def _crates_in(suite: Suite, folders: Sequence[str]) -> dict[str, Crate]:
    """Return the crates that cargo can read, by absolute folder. A repository may hold several workspaces."""
    crates: dict[str, Crate] = {}
    deadline = suite.deadline.within(_LONGEST_METADATA)
    env = {**suite.env, "RUSTUP_AUTO_INSTALL": "0"}
    for folder in folders:
        if str(suite.root / folder) in crates:
            continue
        argv = ["cargo", *METADATA, "--offline", f"--manifest-path={suite.root / folder / 'Cargo.toml'}"]
        try:
            done = subprocess.run(argv, cwd=suite.folder, env=env, capture_output=True, timeout=deadline.left())
        except (OSError, subprocess.TimeoutExpired):
            break
        if done.returncode == 0:
            crates |= {crate.folder: crate for crate in msgspec.json.decode(done.stdout, type=CargoWorkspace).packages}
    return crates


def _owner_of(path: str, crates: Mapping[str, Crate]) -> str | None:
    """Return the folder of the innermost crate that holds a path, if any does."""
    for parent in map(str, Path(path).parents):
        if parent in crates:
            return parent
    return None


def _crates_that_look_at(suite: Suite, crates: Mapping[str, Crate], changed: Sequence[str]) -> set[str]:
    """Return the crates that may use another's changed file: by `include!`, `#[path]`, a link or a build script."""
    found = set()
    for crate in crates.values():
        for target in crate.targets:
            lies_outside = _owner_of(os.path.normpath(target.src_path), crates) != crate.folder
            is_build_script = target.kind == ["custom-build"]
            if lies_outside or (is_build_script and _BUILD_SCRIPT_LOOKS_UP.search(_text_of(target.src_path))):
                found.add(crate.folder)
    for file in suite.files:
        path = str(suite.root / file)
        owner = _owner_of(path, crates)
        if owner and owner not in found:
            places = tuple(f"{place}/" for place in _places_named_by(path, owner))
            if any(f"{each}/".startswith(places) for each in changed):
                found.add(owner)
    return found


def _places_named_by(path: str, crate_folder: str) -> set[str]:
    """Return the paths that a file leads to, as a link or by a string with `../` in it.

    A Rust module there may load its neighbours, so it stands for its whole folder.
    """
    places = set()
    if os.path.islink(path):
        places.add(os.path.realpath(path))
    elif path.endswith(".rs"):
        for named in _PATH_UPWARDS.findall(_text_of(path)):
            places |= {os.path.normpath(os.path.join(start, named)) for start in (os.path.dirname(path), crate_folder)}
    return {os.path.dirname(place) if place.endswith(".rs") else place for place in places}


def _text_of(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
