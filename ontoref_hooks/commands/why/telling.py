"""A turn's story in plain words, and as JSON."""

from collections import defaultdict
from collections.abc import Iterator

from ...base import clock
from ...base.notices import listing, quoted
from ...spend import wording
from ...state.records.accounts import Account, Item
from .story import Story

_LATER = {
    "open": "is still open, or was interrupted. Its checks run when the agent next stops.",
    "unchecked": "ended before it could be checked. `ontoref-hook status` lists what is still to run.",
    "question": "has tried no write here, so no check ran.",
}
_WHOSE = {
    "own": "by the agent",
    "shared": "by the agent, and by somebody else too",
    "foreign": "by somebody else, so not held against this turn",
    "check": "by a check as it ran",
}
_NOT_DUE = {
    "scope": "this turn changed nothing in the scope",
    "superseded": "replaced by later terms",
    "invalid": "the terms have a fault, which `ontoref-hook sow check` explains",
    "untrusted": "new or changed, and not yet approved with `ontoref-hook trust`",
    **dict.fromkeys(("skip", "stop", "unknown"), "it is not known whether the terms are in force"),
}
_UNFINISHED = {
    "deferred": "did not fit in the budget, and is still to run",
    "timeout": "was cut off, and is still to run",
    "disturbed": "had files change under it, and is still to run",
    "cannot-run": "could not run",
}
_RULINGS = {
    "green": "passed",
    "flaky": "both failed and passed on the same files, which proves no break",
    "block": "failed, and this turn broke it",
    "regression": "failed: it {}",
    "still-red": "failed, as it has since an earlier turn broke it at {}",
    "inherited": "failed, but it failed in the same way before this turn",
    "unproven": "failed, but nothing shows that it passed before this turn",
    "foreign": "failed, but somebody else's changes may be the cause: {}",
}


def verdict(account: Account) -> str:
    """Why it was blocked, or was not."""
    blocked_for = sorted({name for block in account.blocks for name in block.contracts})
    if account.outcome == "blocked":
        return f"It was blocked, because it broke {listing(account.blocks[-1].contracts)}."
    if account.outcome == "stopped":
        return "It was stopped, because it is not known whether the terms that cover its work are in force."
    if blocked_for:
        ends = {
            "then repaired {}": account.repaired,
            "then got {} to pass beside a change that weakens the check": account.silenced,
            "ended with no repair of {} shown": sorted({*blocked_for} - {*account.repaired, *account.silenced}),
        }
        then = ", and ".join(end.format(listing(names)) for end, names in ends.items() if names)
        return f"It was blocked for breaking {listing(blocked_for)}, and {then}."
    return f"It was not blocked: {_why_not(account)}."


def _why_not(account: Account) -> str:
    def named(*words: str) -> str:
        return listing([name for name, item in account.contracts.items() if {item.state, item.ruling} & {*words}])

    if account.outcome == "no change":
        return "it changed no file, so no check ran"
    partial = listing([name for name, item in account.contracts.items() if item.tests_left])
    reasons = {
        "{} is broken, but could not block (see below)": named("regression"),
        "the failure of {} could not be put down to this turn": named(
            "inherited", "unproven", "foreign", "still-red", "flaky"
        ),
        "{} gave no result": named("unpaid", "not run"),
        "some of the tests of {} that it reaches were not run": partial,
    }
    if said := "; ".join(reason.format(names) for reason, names in reasons.items() if names):
        return said
    if named("green", "known green"):
        return "each check that ran on its changes passed"
    return "no check that runs in a turn covers its changes, so they were not checked"


def became_of(item: Item, moment: str) -> str:
    """In words that follow the check's name."""
    if item.state == "known green":
        return "had already passed on the same files"
    if item.state in ("not due", "not run"):
        if item.detail == "pay-at":
            return f"set to run at {moment or 'another moment'}, and not in a turn"
        return _NOT_DUE.get(item.detail, f"the terms are not in force ({item.detail})")
    if item.ruling == "unpaid":
        said = _UNFINISHED.get(item.state, "gave no result")
        return f"{said}: {quoted(item.detail)}" if item.detail else said
    if item.tests_run == 0 and not (item.tests_left or item.failed):
        return "has no test that these changes reach"
    said = _RULINGS.get(item.ruling, item.ruling).format(item.detail)
    if item.tests_run is not None:
        left = f", {item.tests_left:,} more reached and left for later" if item.tests_left else ""
        said += f" (tests run: {item.tests_run:,}{left}{'; failed: ' + listing(item.failed, 3) if item.failed else ''})"
    return said


def paragraphs(story: Story) -> Iterator[list[str]]:
    """Each is a line, with the lines that belong under it."""
    account, later = story.account, story.later
    if not story.trusted:
        yield ["Nothing is being checked: this repository is not trusted. Run `ontoref-hook trust`."]
    if later:
        used = f" It used {wording.summary(later.spend, story.limits)}." if later.spend and later.spend.tokens else ""
        yield [f"The last turn, at {clock.moment(later.at)}, {_LATER[later.kind]}{used}"]
    elif not account:
        yield [
            "No turn is on record here. If an agent has worked here, `ontoref-hook doctor` says why it was not seen."
        ]
    if not account:
        return
    which = "Before that, a turn" if later else "The last turn"
    yield [f"{which} reached its checks at {clock.moment(account.at)}. {verdict(account)}"]
    by_author, idle, ran = defaultdict(list), defaultdict(list), []
    for path, whose in account.changes.items():
        by_author[whose].append(path)
    for name, item in account.contracts.items():
        words = became_of(item, story.moments.get(name, ""))
        if item.state in ("not due", "not run"):
            idle[words].append(name)
        else:
            ran.append(f"{name}{f' ({clock.span(item.s)})' if item.s else ''} {words}")
    more = account.changed - len(account.changes)
    changed = [f"{words}: {listing(by_author[whose], 10)}" for whose, words in _WHOSE.items() if by_author[whose]]
    sections = {
        "Changed": changed + ([f"and {more:,} more files"] if more else []),
        "Checks that were due": ran,
        "Not run": [f"{listing(names)}: {words}" for words, names in idle.items()],
        "The block said": account.blocks[-1].reason.split("\n")[:-2] if account.blocks else [],  # less its plea
        "Notices": account.notices[:10],
    }
    yield from ([f"{title}:", *lines] for title, lines in sections.items() if lines)
    used = f" It used {wording.summary(story.spend, story.limits)}." if story.spend else ""
    yield [f"It waited {clock.span(account.waited_s)} for the hook, of a {clock.span(account.budget_s)} budget.{used}"]


def document(story: Story) -> dict[str, object]:
    account, later = story.account, story.later
    return {
        "trusted": story.trusted,
        "later": later
        and {
            "kind": later.kind,
            "session": later.session,
            "time": clock.iso(later.at),
            "spend": later.spend and later.spend.figures(),
        },
        "turn": account
        and {
            "session": account.session,
            "opened": clock.iso(account.opened),
            "time": clock.iso(account.at),
            "outcome": account.outcome,
            "why": verdict(account),
            "changed": account.changed,
            "changes": [{"path": path, "by": whose} for path, whose in account.changes.items()],
            "contracts": [_item(name, item, story.moments.get(name, "")) for name, item in account.contracts.items()],
            "blocks": [{"time": clock.iso(b.at), "contracts": b.contracts, "reason": b.reason} for b in account.blocks],
            "repaired": account.repaired,
            "silenced": account.silenced,
            "notices": account.notices,
            "waited_s": account.waited_s,
            "budget_s": account.budget_s,
            "spend": story.spend and story.spend.figures(),
        },
    }


def _item(name: str, item: Item, moment: str) -> dict[str, object]:
    tests = {"run": item.tests_run, "left": item.tests_left, "failed": item.failed}
    return {
        "contract": name,
        "state": item.state,
        "ruling": item.ruling or None,
        "why": became_of(item, moment),
        "took_s": item.s,
        "tests": None if item.tests_run is None else tests,
    }
