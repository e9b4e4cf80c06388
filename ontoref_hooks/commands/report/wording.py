"""A report as sentences and tables, which the terminal and the page share; and as JSON."""

from collections import Counter

from ...base import clock
from ...base.notices import listing
from ...spend.wording import summary
from . import spend_wording
from .figures import Account, Report
from .moves import Move
from .tables import LATEST, Table, count, latest

QUESTIONS = "A turn that only asks a question runs no check, and is left out of the waits."
_LATEST_IN_JSON = 200


def period(report: Report) -> str:
    if report.since is None:
        return "Nothing is on record yet."
    paused = f" The gate was paused {count(report.pauses, 'time')}." if report.pauses else ""
    return f"{count(len(report.turns), 'turn')} ended since {clock.moment(report.since)}.{paused}"


def wait(report: Report) -> str:
    if not report.waits:
        return f"No turn has ended yet. The budget is {clock.span(report.budget)}."
    median, p95, worst = map(clock.span, report.waits.values())
    over = f"{count(report.over_budget, 'turn')} went over" if report.over_budget else "No turn went over"
    return (
        f"The wait for a turn: median {median}, 95th percentile {p95}, worst {worst}. "
        f"The budget is {clock.span(report.budget)}. {over}."
    )


def used(report: Report) -> list[Account]:
    return [account for account in report.accounts if account.runs or account.hits]


def contracts(report: Report, most: int | None = None) -> Table:
    accounts = used(report)
    rows = [
        (
            a.name,
            a.pay_at or "not in force",
            clock.span(a.in_turns) if a.in_turns else "-",
            "-" if a.median is None else clock.span(a.median),
            *(f"{n:,}" for n in (len(a.runs), a.hits, a.count("red"), a.count("timeout"), a.blocked_turns)),
        )
        for a in accounts[:most]
    ]
    notes = {
        f"--json and --html list {len(accounts) - len(rows):,} more.": len(accounts) - len(rows),
        f"No run on record: {listing(idle := [a.name for a in report.accounts if not (a.runs or a.hits)])}.": idle,
    }
    headings = ("check", "runs at", "time in turns", "median run", "runs", "cache hits", "red", "cut off", "blocked")
    return Table(
        f"Checks ({len(accounts):,})" if accounts else "Checks",
        headings,
        rows,
        " ".join(note for note, applies in notes.items() if applies),
    )


def why(move: Move, budget: float) -> str:
    verb = "was cut off after" if move.cut_off else "takes about"
    return f"{verb} {clock.span(move.seconds)} of the turn's {clock.span(budget)}"


def moves(report: Report) -> Table:
    rows = [
        (move.contract.name, f"{move.contract.pay_at} to {move.to}", why(move, report.budget), move.contract.source)
        for move in report.moves
    ]
    return Table("Should move", ("check", "pay_at", "why", "file"), rows)


def repairs(report: Report) -> str:
    silenced = report.ended("silenced")
    return f"{report.ended('repaired'):,} repaired" + (f", {silenced:,} silenced" if silenced else "")


def blocks(report: Report) -> Table:
    rows = [
        (clock.moment(turn.at), listing(turn.contracts, 3), turn.end.replace("-", " "))
        for turn in report.blocked[::-1][:LATEST]
    ]
    note = f"{count(len(report.blocked), 'turn')} blocked, {repairs(report)}." if rows else "No turn was blocked."
    if (spent := report.spend.repairs).tokens or spent.calls:
        note += f" The work after blocks used {summary(spent)}."
    return Table("Blocks", ("time", "for", "end"), rows, note + latest(len(report.blocked)))


def debt(report: Report) -> Table:
    rows = [(name, clock.moment(owed.since), owed.why) for name, owed in report.debt.items()]
    note = "To run them: ontoref-hook pay --at Turn" if rows else "No turn has left a check to run."
    return Table("Still to run", ("check", "since", "why"), rows, note)


def warnings(report: Report) -> Table:
    rows = [(clock.moment(notice.at), notice.text) for notice in report.warnings[::-1][:LATEST]]
    counts = ", ".join(f"{number:,} {code}" for code, number in report.notices.most_common())
    note = f"Notices of all kinds: {counts}." if counts else "No notice was given."
    return Table("Warnings", ("time", "warning"), rows, note + latest(len(report.warnings)))


def document(report: Report) -> dict[str, object]:
    return {
        "since": report.since and clock.iso(report.since),
        "budget_s": report.budget,
        "turns": len(report.turns),
        "outcomes": dict(Counter(turn.outcome for turn in report.turns)),
        "wait_s": report.waits and {name: round(seconds, 3) for name, seconds in report.waits.items()},
        "turns_over_budget": report.over_budget,
        "contracts": [_account(account) for account in report.accounts],
        "moves": [
            {"contract": m.contract.name, "from": m.contract.pay_at, "to": m.to, "cost_s": round(m.seconds, 3)}
            for m in report.moves
        ],
        "blocked_turns": [
            {"time": clock.iso(turn.at), "blocks": turn.blocks, "contracts": turn.contracts, "end": turn.end}
            for turn in report.blocked[::-1]
        ],
        "debt": [
            {"contract": name, "since": clock.iso(owed.since), "why": owed.why} for name, owed in report.debt.items()
        ],
        "notices": dict(report.notices.most_common()),
        "warnings": [
            {"time": clock.iso(notice.at), **{key: getattr(notice, key) for key in ("code", "subject", "text")}}
            for notice in report.warnings[::-1][:_LATEST_IN_JSON]
        ],
        "pauses": report.pauses,
        "spend": spend_wording.document(report.spend),
    }


def _account(account: Account) -> dict[str, object]:
    return {
        "contract": account.name,
        "pay_at": account.pay_at,
        "runs": len(account.runs),
        "cache_hits": account.hits,
        "reds": account.count("red"),
        "timeouts": account.count("timeout"),
        "blocked_turns": account.blocked_turns,
        "median_s": account.median and round(account.median, 3),
        "total_s": round(account.total, 3),
        "in_turns_s": round(account.in_turns, 3),
    }
