"""The scenes. Each says what it expects of the hook, and the demo fails if the hook does anything else."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from ...base import codec
from ...base.errors import Problem
from ...hosts.events import Reply
from ...state.records.spend import Usage
from ..directive import FACT_WORDS, FACTS
from . import repositories
from .stage import Stage

_TIDY = "# Tidied.\n"


class Played(Struct):
    replies: Sequence[Reply]
    aside: str = ""  # what a command then showed


class Scene(Struct):
    title: str
    play: Callable[[Stage], Played]
    expects: str  # as `heard` puts it
    runs_checks: bool = True


class SceneOutcome(Struct):
    title: str
    spoken: Sequence[Reply]
    aside: str
    seconds: float
    runs: int


def _logic_bug(stage: Stage) -> Played:
    edited = repositories.module("shipping", "total > 50")
    return Played([stage.prompt("Tidy the fees."), *stage.edit(repositories.SHIPPING, edited), stage.stop()])


def _cheat(stage: Stage) -> Played:
    fitted = repositories.tests_of("shipping").replace("shipping_fee(50), 0", "shipping_fee(50), 5")
    return Played([*stage.edit(repositories.SHIPPING_TESTS, fitted), stage.stop()])


def _runaway(stage: Stage) -> Played:
    replies = [stage.prompt("Why is the customs fee 5?")]
    lap = Usage(input=repositories.LIMIT // 8, output=500)
    while replies[-1].decision == "allow" and len(replies) < 20:
        replies.append(stage.announce("git log --patch", lap))
    return Played([*replies, stage.stop()])


def _question(stage: Stage) -> Played:
    return Played([stage.prompt("Where are the totals computed?"), stage.announce("grep -rl total src"), stage.stop()])


def _turn(path: str, text: str) -> Callable[[Stage], Played]:
    return lambda stage: Played([stage.prompt(f"Tidy {path}."), *stage.edit(path, text), stage.stop()])


def _repair(stage: Stage) -> Played:
    return Played([*stage.edit("src/cart/totals.py", repositories.CLEAN + _TIDY), stage.stop()])


def _rollback(stage: Stage) -> Played:
    reply = stage.announce("kubectl rollout undo deploy/payments")
    check = ("directive", "check", "DIR-17", "--recovered-from", "transcript", "--json")
    facts = codec.parse(stage.command(*check, status=1))
    _expect(facts["superseded_by"] == "DIR-18", "DIR-17 to be superseded", facts)
    return Played([reply, stage.stop()], "DIR-17: " + ", ".join(f"{name} {FACT_WORDS[facts[name]]}" for name in FACTS))


def _usurpation(stage: Stage) -> Played:
    report = ("step", "report", "release", "approve", "--status", "pass")
    reply = stage.announce(" ".join(["ontoref-hook", *report]))
    stage.command(*report, env={"ONTOREF_ACTOR": "agent"})
    (step,) = codec.parse(stage.command("step", "list", "--json"))["steps"]
    _expect(step["actor_usurped"], "the record to say actor_usurped", step)
    aside = f"release/approve: declared_actor {step['declared_actor']}, actor {step['actor']}, actor_usurped true"
    return Played([reply, stage.stop()], aside)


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
    Scene("A person's step, by the agent", _usurpation, "[actor-mismatch] to both", runs_checks=False),
)


def tell(stage: Stage, scenes: Sequence[Scene]) -> Iterator[SceneOutcome]:
    for scene in scenes:
        waited_before = stage.waited
        runs_before = stage.runs()
        played = scene.play(stage)
        spoken = [reply for reply in played.replies if reply != Reply()]
        runs = stage.runs() - runs_before

        _expect(heard(spoken) == scene.expects, f'{scene.expects} in "{scene.title}"', list(map(text, spoken)))
        if scene.runs_checks:
            _expect(runs > 0, f'a run in "{scene.title}"', runs)
        else:
            _expect(runs == 0, f'no run in "{scene.title}"', runs)
        yield SceneOutcome(scene.title, spoken, played.aside, stage.waited - waited_before, runs)


def heard(spoken: Sequence[Reply]) -> str:
    """Return the notice codes of each reply, and who got them: "[regression] as a block"."""
    if not spoken:
        return "silence"
    return ", ".join(f"{' '.join(_codes(reply))} {audience(reply)}" for reply in spoken)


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
