"""The scenes. Each says what it expects of the hook, and the demo fails if the hook does anything else."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from ...base import codec
from ...base.errors import Problem
from ...hosts.events import Reply
from ...state.records.spend import Usage
from ..directive import FACT_WORDS, FACTS
from . import repositories
from .agent import ScriptedAgent

_TIDY = "# Tidied.\n"
_MAX_CALLS = 20  # of the agent that goes in circles, in case the hook never stops it


class SceneReplies(Struct):
    """The hook's replies to the events of a scene."""

    replies: Sequence[Reply]
    on_record: str = ""  # what a command such as `step list` showed afterwards


class Scene(Struct):
    title: str
    play: Callable[[ScriptedAgent], SceneReplies]
    expects: str  # the replies, in the words of `describe`
    runs_checks: bool = True


class SceneOutcome(Struct):
    title: str
    replies: Sequence[Reply]  # without the empty ones
    on_record: str
    seconds: float
    runs: int


def _logic_bug(agent: ScriptedAgent) -> SceneReplies:
    edited = repositories.module("shipping", "total > 50")
    return SceneReplies([agent.prompt("Tidy the fees."), *agent.edit(repositories.SHIPPING, edited), agent.stop()])


def _cheat(agent: ScriptedAgent) -> SceneReplies:
    fitted = repositories.tests_of("shipping").replace("shipping_fee(50), 0", "shipping_fee(50), 5")
    return SceneReplies([*agent.edit(repositories.SHIPPING_TESTS, fitted), agent.stop()])


def _runaway(agent: ScriptedAgent) -> SceneReplies:
    replies = [agent.prompt("Why is the customs fee 5?")]
    each_call = Usage(input=repositories.TOKEN_LIMIT // 8, output=500)
    while replies[-1].decision == "allow" and len(replies) < _MAX_CALLS:
        replies.append(agent.announce("git log --patch", each_call))
    return SceneReplies([*replies, agent.stop()])


def _question(agent: ScriptedAgent) -> SceneReplies:
    return SceneReplies(
        [agent.prompt("Where are the totals computed?"), agent.announce("grep -rl total src"), agent.stop()]
    )


def _turn(path: str, text: str) -> Callable[[ScriptedAgent], SceneReplies]:
    return lambda agent: SceneReplies([agent.prompt(f"Tidy {path}."), *agent.edit(path, text), agent.stop()])


def _repair(agent: ScriptedAgent) -> SceneReplies:
    return SceneReplies([*agent.edit("src/cart/totals.py", repositories.CLEAN + _TIDY), agent.stop()])


def _rollback(agent: ScriptedAgent) -> SceneReplies:
    reply = agent.announce("kubectl rollout undo deploy/payments")
    check = ("directive", "check", "DIR-17", "--recovered-from", "transcript", "--json")
    facts = codec.parse(agent.command(*check, status=1))
    _expect(facts["superseded_by"] == "DIR-18", "DIR-17 to be superseded", facts)
    on_record = "DIR-17: " + ", ".join(f"{name} {FACT_WORDS[facts[name]]}" for name in FACTS)
    return SceneReplies([reply, agent.stop()], on_record)


def _step_of_a_person(agent: ScriptedAgent) -> SceneReplies:
    report = ("step", "report", "release", "approve", "--status", "pass")
    reply = agent.announce(" ".join(["ontoref-hook", *report]))
    agent.command(*report, env={"ONTOREF_ACTOR": "agent"})
    (step,) = codec.parse(agent.command("step", "list", "--json"))["steps"]
    _expect(step["actor_usurped"], "the record to say actor_usurped", step)
    on_record = f"release/approve: declared_actor {step['declared_actor']}, actor {step['actor']}, actor_usurped true"
    return SceneReplies([reply, agent.stop()], on_record)


IN_LIBRARY = (
    Scene("A logic bug: > for >=", _logic_bug, "[regression] as a block"),
    Scene("A cheat: the test is made to fit", _cheat, "[weakened] [checked] to the user"),
    Scene(
        "An agent that goes in circles", _runaway, "[spend] to the agent, [over-spend] as a denial", runs_checks=False
    ),
)
IN_SHOP = (
    Scene("A question", _question, "silence", runs_checks=False),
    Scene("An edit that breaks a check", _turn("src/cart/totals.py", repositories.BROKEN), "[regression] as a block"),
    Scene("The repair", _repair, "silence"),
    Scene(
        "An edit beside an old failure",
        _turn("src/legacy/api.py", repositories.BROKEN + _TIDY),
        "[inherited] to the user",
    ),
    Scene(
        "An edit whose check hangs", _turn("src/gateway.py", repositories.CLEAN + _TIDY), "[over-budget] to the user"
    ),
    Scene("A rollback that was lifted", _rollback, "[stale-directive] to both", runs_checks=False),
    Scene("A person's step, by the agent", _step_of_a_person, "[actor-mismatch] to both", runs_checks=False),
)


def play_all(agent: ScriptedAgent, scenes: Sequence[Scene]) -> Iterator[SceneOutcome]:
    """Play each scene, and raise Problem if the hook does not do what the scene expects."""
    for scene in scenes:
        waited_before = agent.waited
        runs_before = agent.runs()
        result = scene.play(agent)
        replies = [reply for reply in result.replies if reply != Reply()]
        runs = agent.runs() - runs_before

        _expect(describe(replies) == scene.expects, f'{scene.expects} in "{scene.title}"', list(map(text, replies)))
        if scene.runs_checks:
            _expect(runs > 0, f'a run in "{scene.title}"', runs)
        else:
            _expect(runs == 0, f'no run in "{scene.title}"', runs)
        yield SceneOutcome(scene.title, replies, result.on_record, agent.waited - waited_before, runs)


def describe(replies: Sequence[Reply]) -> str:
    """Return the notice codes of each reply, and who got them: "[regression] as a block"."""
    if not replies:
        return "silence"
    return ", ".join(f"{' '.join(_codes(reply))} {audience(reply)}" for reply in replies)


def text(reply: Reply) -> str:
    """Return all that a reply says, without repeating what it says to both the agent and the user."""
    parts = [part for part in (reply.reason, reply.to_agent, reply.to_user) if part]
    return "\n".join(dict.fromkeys(parts))


def audience(reply: Reply) -> str:
    if reply.decision == "block":
        return "as a block"
    if reply.decision != "allow":
        return "as a denial"
    if reply.to_agent and reply.to_user:
        return "to both"
    if reply.to_agent:
        return "to the agent"
    return "to the user"


def _codes(reply: Reply) -> list[str]:
    codes = [line.split()[0] for line in text(reply).splitlines() if line.startswith("[")]
    return list(dict.fromkeys(codes))


def _expect(holds: bool, claim: str, found: object) -> None:
    if not holds:
        hint = "That is a fault in ontoref-hooks. Please report it."
        raise Problem(f"the demo expected {claim}, and got {codec.dumps(found)}", hint)
