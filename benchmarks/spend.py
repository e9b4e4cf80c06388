"""`python -m benchmarks.spend`: the same events after 1 MB of transcript and after 100 MB, in one run."""

import argparse
import json
import uuid

from . import figures, processes, stage
from .figures import Samples
from .incident import Agent, Repository, Size, insist

_SMALL, _LARGE = "1 MB", "100 MB"
_LIMITS = '[spend]\ntokens = "1B"\nusd = 1e6\non_over = "Stop"\n[prices."*"]\ninput = 4\noutput = 20\n'
_TOKENS = 110  # of each response
_NOISE = 1.1  # what counts as flat


class Talker(Agent):
    """An agent with a transcript, in which a response and its tool's result take about 4 kB."""

    def __init__(self, repository: Repository) -> None:
        super().__init__(repository)
        self.transcript, self.responses = repository.root.with_name("transcript.jsonl"), 0

    def event(self, name: str, **fields: object) -> dict[str, object]:
        return super().event(name, transcript_path=str(self.transcript), **fields)

    def respond(self, times: int = 1) -> None:
        usage, result = {"input_tokens": _TOKENS - 10, "output_tokens": 10}, {"content": "A line of code.\n" * 225}
        with self.transcript.open("a") as file:
            for _ in range(times):
                message = {"id": uuid.uuid4().hex, "model": "model", "usage": usage, "content": []}
                print(json.dumps({"type": "assistant", "message": message}), file=file)
                print(json.dumps({"type": "user", "message": result}), file=file)
        self.responses += times

    def grow_to(self, size: float) -> None:
        """All within one turn, which is the worst case."""
        self.prompt()
        self.respond()
        while self.transcript.stat().st_size < size:
            self.respond(250)
            self.before("Read")

    def prove_the_meter(self) -> None:
        (spend,) = json.loads(self.repository.run(self.repository.product.hook, "status", "--json"))["spend"]
        insist(spend["tokens"] == _TOKENS * self.responses, f"{self.responses} responses were counted as {spend}")

    def in_the_long_turn(self) -> dict[str, float]:
        self.respond()
        return {"a tool call": self.before("Read")}

    def in_a_new_turn(self) -> dict[str, float]:
        times, self.responses = {"a prompt": self.prompt()}, 0
        self.respond()
        return times | {"a Stop": self.stop()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    stage.add_cache_option(parser)
    arguments = parser.parse_args()
    measure(stage.install_product(arguments.cache), max(arguments.rounds, 2))


def measure(product: stage.Product, rounds: int) -> None:
    samples = Samples()
    with processes.scratch() as scratch:
        agents = {}
        for name, size in {_SMALL: 1e6, _LARGE: 1e8}.items():
            agents[name] = Talker(Repository(scratch / f"{size:.0f}", {"src": "true"}, Size(1, 0), product, _LIMITS))
            agents[name].grow_to(size)
        for play in (Talker.in_the_long_turn, Talker.in_a_new_turn):
            for _ in range(rounds):
                for name, agent in agents.items():
                    samples.add({f"{event} after {name}": seconds for event, seconds in play(agent).items()})
            for agent in agents.values():
                agent.prove_the_meter()
    events = [(f"{what} after {_LARGE}", f"{what} after {_SMALL}") for what in ("a tool call", "a prompt", "a Stop")]
    figures.publish("spend", [samples.ratio(large, large, small, _NOISE) for large, small in events], rounds=rounds)


if __name__ == "__main__":
    main()
