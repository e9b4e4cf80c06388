"""`why`: what the last turn changed, which checks ran, and why it was or was not blocked."""

from collections import defaultdict
from typing import Literal

import click
from msgspec import Struct
from msgspec.structs import asdict

from ..base import clock
from ..base.notices import listing, quoted
from ..spend import totals
from ..spend.totals import Prices, Total
from ..state import ledger, tables
from ..state.records.results import Account, ChangedTest, CheckAccount
from ..state.records.spend import Spent
from ..state.store import Store
from ..terms.model import Limits, Terms
from ..workspace import Workspace
from .shared import options, printing, spent

_RECENT_ENTRIES = 200  # of the ledger; the turn's spend is looked for among these
_TESTS_SHOWN = 20  # in each section
_NOTICES_SHOWN = 10
_NEW_TESTS = {
    True: "fails without the change to the code",
    False: "also passes without the change to the code",
    None: "was not tried without the change to the code",
}
_LATER = {
    "open": "is still open, or was interrupted. Its checks run when the agent next stops.",
    "unchecked": "ended before it could be checked. `ontoref-hook status` lists what is pending.",
    "question": "has tried no write here, so no check ran.",
}
_AUTHORS = {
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
    "deferred": "did not fit in the budget, and is pending",
    "timeout": "was cut off, and is pending",
    "disturbed": "had files change under it, and is pending",
    "cannot-run": "could not run",
}
_RESULTS = {
    "green": "passed",
    "flaky": "both failed and passed on the same files, which proves no break",
    "block": "failed, and this turn broke it",
    "regression": "failed: it {}",
    "still-red": "failed, as it has since an earlier turn broke it at {}",
    "inherited": "failed, but it failed in the same way before this turn",
    "unproven": "failed, but it is not proven that this turn broke it",
    "foreign": "failed, but somebody else's changes may be the cause: {}",
}


class LaterTurn(Struct, kw_only=True):
    """A turn that has run no checks, and is newer than the last one that did."""

    kind: Literal["open", "unchecked", "question"]
    session: str
    at: float
    spend: Total | None = None


class Explanation(Struct, kw_only=True):
    """Everything that `why` reports, in whichever form it is printed."""

    trusted: bool
    account: Account | None  # of the last turn that reached its checks
    spend: Total | None  # of that turn
    later: LaterTurn | None
    limits: Limits
    moments: dict[str, str]  # each check's `pay_at`


@click.command()
@options.as_json
@options.in_workspace
def why(space: Workspace, as_json: bool) -> None:
    """Explain the last turn.

    It shows what changed, what ran, and why the turn was or was not blocked.

    \b
    Example:
      ontoref-hook why
    """
    space.require_terms()
    if space.store.in_memory and space.state_problem:  # an empty state would read as if there had been no turn
        raise space.state_problem
    explanation = _gather(space.store, space.terms)
    if as_json:
        printing.document(_document(explanation))
    else:
        printing.say("\n\n".join(_paragraphs(explanation)))


def _gather(store: Store, terms: Terms) -> Explanation:
    account = store.get(tables.LAST_TURN)
    prices = terms.settings.prices
    spend = None
    for entry in store.entries(Spent, most=_RECENT_ENTRIES):
        if account and entry.session == account.session and entry.began <= account.at:
            spend = totals.total(entry.shares, prices, entry.calls)
    return Explanation(
        trusted=bool(store.get(tables.TRUST)),
        account=account,
        spend=spend,
        later=_later_turn(store, account, prices),
        limits=terms.settings.spend,
        moments={contract.name: contract.pay_at for contract in terms.contracts},
    )


def _later_turn(store: Store, account: Account | None, prices: Prices) -> LaterTurn | None:
    """Return the newest turn since the one that `account` describes, if there is one."""
    since = account.at if account else 0
    meters = {meter.session: meter for meter in spent.latest(store) if meter.began > since}
    open_turns = store.all(tables.TURN)

    candidates = []
    for session, turn in open_turns.items():
        is_described = account is not None and account.opened == turn.opened
        if session in meters or (turn.active > since and not is_described):
            candidates.append(LaterTurn(kind="open", session=session, at=turn.active))
    for ended in store.entries(ledger.TurnEntry, most=1):
        if ended.at > since and ended.outcome in ("abandoned", "unchecked"):
            candidates.append(LaterTurn(kind="unchecked", session=ended.session, at=ended.at))
    for session, meter in meters.items():
        if session not in open_turns:
            candidates.append(LaterTurn(kind="question", session=session, at=meter.began))

    newest = max(candidates, key=lambda candidate: candidate.at, default=None)
    if newest and newest.session in meters:
        meter = meters[newest.session]
        newest.spend = totals.total(meter.shares, prices, meter.calls)
    return newest


# The sentences that the text and the JSON share


def explain_turn(account: Account) -> str:
    """Return a sentence on why the turn was blocked, or was not."""
    if account.outcome == "blocked":
        return f"It was blocked, because it broke {listing(account.blocks[-1].contracts)}."
    if account.outcome == "stopped":
        return "It was stopped, because it is not known whether the terms that cover its work are in force."
    broken = {name for block in account.blocks for name in block.contracts}
    if not broken:
        return f"It was not blocked: {_why_not_blocked(account)}."

    endings = []
    if account.repaired:
        endings.append(f"then repaired {listing(account.repaired)}")
    if account.silenced:
        endings.append(f"then got {listing(account.silenced)} to pass by a change that weakens the check")
    if account.unconfirmed:
        endings.append(f"then got {listing(account.unconfirmed)} to pass, beside changed tests that were not tried")
    if unrepaired := sorted(broken.difference(account.repaired, account.silenced, account.unconfirmed)):
        endings.append(f"ended with no repair of {listing(unrepaired)} shown")
    return f"It was blocked for breaking {listing(sorted(broken))}, and {', and '.join(endings)}."


def _why_not_blocked(account: Account) -> str:
    if account.outcome == "no change":
        return "it changed no file, so no check ran"
    reasons = []
    if names := _checks_with_result(account, "regression"):
        reasons.append(f"{names} is broken, but could not block (see below)")
    if names := _checks_with_result(account, "inherited", "still-red"):
        reasons.append(f"{names} failed before this turn too")
    if names := _checks_with_result(account, "unproven", "foreign", "flaky"):
        reasons.append(f"the failure of {names} could not be put down to this turn")
    if names := _checks_with_result(account, "unpaid", "not run"):
        reasons.append(f"{names} gave no result")
    if partial := [name for name, check in account.contracts.items() if check.tests_left]:
        reasons.append(f"some of the tests of {listing(partial)} that it reaches were not run")
    return "; ".join(reasons) or _what_passed(account)


def _what_passed(account: Account) -> str:
    """Return how much of the turn's changes was checked, where nothing failed and nothing was left."""
    passed = [check for check in account.contracts.values() if check.state == "known green" or check.ruling == "green"]
    if passed and all(check.tests_run == 0 for check in passed):
        return "no test ran on its changes, and no other check covers them"
    if any(check.tests_run == 0 or check.tests_skipped or check.tests_unreached != 0 for check in passed):
        return "nothing failed of what ran on its changes"
    if passed:
        return "each check that ran on its changes passed"
    return "no check that runs in a turn covers its changes, so they were not checked"


def _checks_with_result(account: Account, *words: str) -> str:
    """Return the names of the checks whose state or ruling is one of these."""
    return listing([name for name, check in account.contracts.items() if check.state in words or check.ruling in words])


def explain_check(check: CheckAccount, moment: str) -> str:
    """Return what became of a check in the turn, in words that follow its name."""
    if check.state == "known green":
        return "had already passed on the same files"
    if check.state in ("not due", "not run"):
        if check.detail == "pay-at":
            return _runs_at_another_moment(moment)
        return _NOT_DUE.get(check.detail, f"the terms are not in force ({check.detail})")
    if check.ruling == "unpaid":
        text = _UNFINISHED.get(check.state, "gave no result")
        if check.detail:
            text += f": {quoted(check.detail)}"
        return text
    if check.tests_run == 0 and check.ruling == "green":
        if check.tests_left or check.tests_skipped:
            return f"ran no test ({_test_counts(check)})"
        return "has no test that these changes reach"
    text = _RESULTS.get(check.ruling, check.ruling).format(check.detail)
    if check.tests_run is not None:
        text += f" ({_test_counts(check)})"
    return text


def _runs_at_another_moment(moment: str) -> str:
    text = f"set to run at {moment or 'another moment'}, and not in a turn"
    if moment == "Receipt":  # it is the default, so the user may not have chosen it
        text += '. That is the default; to check turns with it, write pay_at = "Turn" in its contract'
    return text


def _test_counts(check: CheckAccount) -> str:
    text = f"tests run: {check.tests_run:,}"
    if check.tests_left:
        text += f", {check.tests_left:,} more reached and left for later"
    if check.tests_skipped:
        text += f", {check.tests_skipped:,} skipped"
    if check.tests_unreached is None:
        text += "; any others were not run"
    elif check.tests_unreached > check.tests_left:
        text += f"; not run: {check.tests_unreached:,}"
    if check.failed:
        text += f"; failed: {listing(check.failed, 3)}"
    return text


# The text


def _paragraphs(explanation: Explanation) -> list[str]:
    paragraphs = []
    if not explanation.trusted:
        paragraphs.append("Nothing is being checked: this repository is not trusted. Run `ontoref-hook trust`.")
    if later := explanation.later:
        text = f"The last turn, at {clock.moment(later.at)}, {_LATER[later.kind]}"
        if later.spend and later.spend.tokens:
            text += f" It used {totals.summary(later.spend, explanation.limits)}."
        paragraphs.append(text)
    if explanation.account:
        paragraphs += _turn_paragraphs(explanation, explanation.account)
    elif not explanation.later:
        advice = "If an agent has worked here, `ontoref-hook doctor` says why it was not seen."
        paragraphs.append(f"No turn is on record here. {advice}")
    return paragraphs


def _turn_paragraphs(explanation: Explanation, account: Account) -> list[str]:
    subject = "Before that, a turn" if explanation.later else "The last turn"
    opening = f"{subject} reached its checks at {clock.moment(account.at)}. {explain_turn(account)}"

    sections = {"Changed": _change_lines(account), **_check_sections(account, explanation.moments)}
    sections |= _test_sections(account)
    if account.blocks:
        # A block's last two lines tell the agent what to do, which is of no use here.
        sections["The block said"] = account.blocks[-1].reason.split("\n")[:-2]
    sections["Notices"] = account.notices[:_NOTICES_SHOWN]

    closing = f"It waited {clock.span(account.waited_s)} for the hook, of a {clock.span(account.budget_s)} budget."
    if explanation.spend:
        closing += f" It used {totals.summary(explanation.spend, explanation.limits)}."
    return [opening, *printing.sections(sections), closing]


def _change_lines(account: Account) -> list[str]:
    lines = []
    for author, words in _AUTHORS.items():
        if paths := [path for path, changed_by in account.changes.items() if changed_by == author]:
            lines.append(f"{words}: {listing(paths, 10)}")
    if unlisted := account.changed - len(account.changes):
        lines.append(f"and {unlisted:,} more files")
    return lines


def _check_sections(account: Account, moments: dict[str, str]) -> dict[str, list[str]]:
    due = []
    not_run_by_reason = defaultdict(list)
    for name, check in account.contracts.items():
        words = explain_check(check, moments.get(name, ""))
        if check.state in ("not due", "not run"):
            not_run_by_reason[words].append(name)
        elif check.s:
            due.append(f"{name} ({clock.span(check.s)}) {words}")
        else:
            due.append(f"{name} {words}")
    not_run = [f"{listing(names)}: {reason}" for reason, names in not_run_by_reason.items()]
    return {"Checks that were due": due, "Not run": not_run}


def _test_sections(account: Account) -> dict[str, list[str]]:
    """Return, by title, the lines on what a turn did to tests and on the code that it left untested."""
    weakened = [change for change in account.changed_tests if change.how != "changed"]
    expectations = [change for change in account.changed_tests if change.how == "changed"]
    sections = {
        "Weakened": list(map(_changed_test_line, weakened)),
        "Changed expectations, with how the earlier text fails": list(map(_changed_test_line, expectations)),
        "New tests": [f"{test.id} {_NEW_TESTS[test.fails_without]}" for test in account.new_tests],
        "Changed, and entered by no test": [f"{name} ({path})" for path, name in account.untested],
    }
    for lines in sections.values():
        if len(lines) > _TESTS_SHOWN:
            lines[_TESTS_SHOWN:] = [f"and {len(lines) - _TESTS_SHOWN:,} more, which --json lists"]
    return sections


def _changed_test_line(change: ChangedTest) -> str:
    line = change.id or change.contract
    if not change.id:
        line += f", through {listing(change.files, 3)}"
    elif change.how != "changed":
        line += f" ({change.how})"
    if change.message:
        line += f": {quoted(change.message, 160)}"
    return line


# JSON


def tests_document(account: Account) -> dict[str, object]:
    """Return what a turn did to tests, and the code that it left untested, as JSON."""
    return {
        "changed_tests": [asdict(change) for change in account.changed_tests],
        "new_tests": [asdict(test) for test in account.new_tests],
        "untested": [{"path": path, "function": name} for path, name in account.untested],
    }


def _document(explanation: Explanation) -> dict[str, object]:
    document: dict[str, object] = {"trusted": explanation.trusted, "later": None, "turn": None}
    if later := explanation.later:
        document["later"] = {
            "kind": later.kind,
            "session": later.session,
            "time": clock.iso(later.at),
            "spend": later.spend.figures() if later.spend else None,
        }
    if explanation.account:
        document["turn"] = _turn_document(explanation, explanation.account)
    return document


def _turn_document(explanation: Explanation, account: Account) -> dict[str, object]:
    checks = [
        _check_document(name, check, explanation.moments.get(name, "")) for name, check in account.contracts.items()
    ]
    blocks = [
        {"time": clock.iso(block.at), "contracts": block.contracts, "reason": block.reason} for block in account.blocks
    ]
    return {
        "session": account.session,
        "opened": clock.iso(account.opened),
        "time": clock.iso(account.at),
        "outcome": account.outcome,
        "why": explain_turn(account),
        "changed": account.changed,
        "changes": [{"path": path, "by": author} for path, author in account.changes.items()],
        "contracts": checks,
        "blocks": blocks,
        "repaired": account.repaired,
        "silenced": account.silenced,
        "unconfirmed": account.unconfirmed,
        **tests_document(account),
        "notices": account.notices,
        "waited_s": account.waited_s,
        "budget_s": account.budget_s,
        "spend": explanation.spend.figures() if explanation.spend else None,
    }


def _check_document(name: str, check: CheckAccount, moment: str) -> dict[str, object]:
    tests: dict[str, object] | None = None
    if check.tests_run is not None:
        tests = {"run": check.tests_run, "left": check.tests_left, "failed": check.failed}
        tests |= {"skipped": check.tests_skipped, "not_run": check.tests_unreached}
    return {
        "contract": name,
        "state": check.state,
        "ruling": check.ruling or None,
        "why": explain_check(check, moment),
        "took_s": check.s,
        "tests": tests,
    }
