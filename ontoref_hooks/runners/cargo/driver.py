"""Runs in place of `cargo test` and `cargo nextest run`."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from ..driving import Channel
from .call import CargoCall, host_of_rustc
from .cargo_test import CargoTest
from .nextest import Nextest
from .workspace import CargoArguments, CargoWorkspace, option_names, read_toml, split_at_subcommand

_CANNOT_FOLLOW = option_names("--no-run -h --help --archive-file --workspace-remap")
_UPDATES_SNAPSHOTS = ("UPDATE_EXPECT", "SNAPSHOTS", "TRYBUILD", "INSTA_FORCE_UPDATE", "INSTA_FORCE_PASS")


def run(call: CargoCall) -> int:
    channel = call.channel
    workspace = call.read_workspace()
    if workspace is None:
        if channel.request.as_written:
            return call.run([*call.cargo, *call.subcommand, *call.words]).status
        return 0
    runner = Nextest(call) if call.subcommand[0] == "nextest" else CargoTest(call)
    if channel.request.as_written:
        return runner.run_as_written()
    if not call.selected:
        channel.emit("problem", message="The command selects no crate of its workspace.")
    if folders := channel.files_asked_for(call.selected):
        _keep_snapshots_as_they_are(workspace)
        runner.run_selected(folders)
    return 0


def _keep_snapshots_as_they_are(workspace: CargoWorkspace) -> None:
    for name in _UPDATES_SNAPSHOTS:
        os.environ.pop(name, None)
    if any(used.name == "insta" for crate in workspace.packages for used in crate.dependencies):
        os.environ["INSTA_UPDATE"] = "no"  # by default it writes a .snap.new file beside a snapshot that fails


def _has_own_runner(cargo: list[str], arguments: CargoArguments) -> bool:
    """Tell whether the project has a target runner that may apply. Cargo would not take ours beside it."""
    if any("runner" in setting for setting in arguments.values({"--config"})):
        return True
    configs = _read_configs()
    with_runner = _targets_with_a_runner(configs)
    if not with_runner:
        return False
    if any(key.startswith("cfg(") for key in with_runner):
        return True
    targets = [host_of_rustc(cargo), *arguments.values({"--target"}), os.environ.get("CARGO_BUILD_TARGET", "")]
    targets += (str(config.get("build", {}).get("target", "")) for config in configs)
    return not set(map(_as_variable, with_runner)).isdisjoint(map(_as_variable, targets))


def _read_configs() -> list[dict[str, Any]]:
    """Return each config file that cargo reads when it starts in this folder."""
    folders = [folder / ".cargo" for folder in (Path.cwd(), *Path.cwd().parents)]
    folders.append(Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")))
    return [read_toml(folder / name) for folder in folders for name in ("config.toml", "config")]


def _targets_with_a_runner(configs: list[dict[str, Any]]) -> set[str]:
    """Return the targets for which a config or a variable sets a runner. One may be a `cfg(...)` expression."""
    targets = {key for config in configs for key, table in config.get("target", {}).items() if "runner" in table}
    for name in os.environ:
        if found := re.fullmatch("CARGO_TARGET_(.*)_RUNNER", name):
            targets.add(found[1])
    return targets


def _as_variable(target: str) -> str:
    """Return a target's name as it is spelt within the name of an environment variable."""
    return re.sub(r"\W", "_", target).upper()


def main(folder: str, real: str, words: list[str]) -> int:
    parts = split_at_subcommand(words)
    if parts is None:
        os.execv(real, [real, *words])
    before, subcommand, rest = parts
    cargo = [real, *before]
    arguments = CargoArguments.parse(rest)
    if arguments.has(_CANNOT_FOLLOW) or "--list" in arguments.for_binary or _has_own_runner(cargo, arguments):
        os.execv(real, [real, *words])
    channel = Channel(folder)
    with channel.attached():
        status = run(CargoCall(channel, cargo, subcommand, rest))
    return channel.exit_status(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
