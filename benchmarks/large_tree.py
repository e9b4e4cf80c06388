"""`python -m benchmarks.large_tree`: what the private copy costs in a tree of 100,000 files."""

import argparse
import os
import time
from pathlib import Path
from unittest import mock

from ontoref_hooks.base import clock
from ontoref_hooks.private_copy import PrivateCopy
from ontoref_hooks.repo import worktree

from . import figures, processes, stage
from .figures import Row, Samples
from .incident import Agent, Repository, Size, insist

_SMALL_BUDGET = 2  # seconds
_TO_REPLY = 0.25  # seconds past the budget, in which the hook's process starts and ends


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--files", type=int, default=100_000)
    stage.add_cache_option(parser)
    arguments = parser.parse_args()
    rounds, product = max(arguments.rounds, 2), stage.install_product(arguments.cache)
    with processes.scratch() as scratch:
        size = Size(untracked=0, tracked=arguments.files)
        repository = Repository(scratch, {"part0": "! grep -rn BUG part0"}, size, product, f"budget = {_SMALL_BUDGET}")
        time.sleep(1)
        repository.run("git", "status")  # until this, git distrusts an index that is no older than its files
        rows = [_first_stop(repository), *_updates(repository, rounds)]
    figures.publish("large-tree", rows, rounds=rounds, files=arguments.files)


def _first_stop(repository: Repository) -> Row:
    """Time a turn that breaks its check before there is a copy. Its reply has to name the check, proven or not."""
    agent = Agent(repository)
    agent.prompt()
    agent.stop()  # which starts the resident
    waited = agent.prompt() + agent.edit("BUG\n") + agent.stop(expect="part0")
    outcome = "the copy fitted" if '"block"' in agent.last_reply else "the first copy does not fit"
    what = f"a failing turn with a budget of {_SMALL_BUDGET} s: {outcome}"
    return Row(what, "s", waited, goal=_SMALL_BUDGET + _TO_REPLY)


def _updates(repository: Repository, rounds: int) -> list[Row]:
    """Time the copy's own code in this process. Each update starts from what is on disk, as that of a Stop does."""
    samples = Samples()
    with mock.patch.dict(os.environ, repository.env, clear=True):
        rest = _update(repository)["update"]
        time.sleep(1)
        for round in range(-1, rounds):
            repository.write(repository.edited, f"round {round}\n")
            times = _update(repository) | {"git status": repository.status()}
            if round >= 0:  # the first may still look twice at files that were just written
                samples.add(times)
    return [
        Row("making the rest of the first copy", "s", rest),
        samples.ratio("bringing the copy up to date after one edit", "update", "git status", goal=2),
        samples.ratio("seeing after a run that the copy is intact", "intact", "git status"),
    ]


def _update(repository: Repository) -> dict[str, float]:
    copy, began = PrivateCopy(worktree.at(str(repository.root))), time.perf_counter()
    copy.lock(clock.Deadline())
    try:
        copy.update({}, clock.Deadline())
        updated = time.perf_counter()
        insist(copy.is_intact(), "the copy is not intact")
        times = {"update": updated - began, "intact": time.perf_counter() - updated}
    finally:
        copy.unlock()
    texts = {Path(root, repository.edited).read_text() for root in (copy.root, repository.root)}
    insist(len(texts) == 1, "the copy lacks the edit")
    return times


if __name__ == "__main__":
    main()
