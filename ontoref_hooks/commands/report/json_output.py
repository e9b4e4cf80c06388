"""The report as JSON. Its keys and values are a released format."""

import itertools
from collections import Counter

from msgspec.structs import asdict

from ...base import clock
from ...state import ledger
from ..shared import spent
from .figures import BlockedTurn, CheckHistory, Figures, Move, Spending, TurnSpend

_MAX_WARNINGS = 200
_MAX_SPENDERS = 1000  # of the turns, and of the subagents


def document(report: Figures) -> dict[str, object]:
    waits = None
    if report.waits:
        waits = {name: round(seconds, 3) for name, seconds in asdict(report.waits).items()}
    pending = [
        {"contract": name, "since": clock.iso(entry.since), "why": entry.why} for name, entry in report.pending.items()
    ]
    return {
        "since": clock.iso(report.since) if report.since else None,
        "budget_s": report.budget,
        "turns": len(report.turns),
        "outcomes": dict(Counter(turn.outcome for turn in report.turns)),
        "wait_s": waits,
        "turns_over_budget": report.over_budget,
        "contracts": [_check(check) for check in report.checks],
        "moves": [_move(move) for move in report.moves],
        "blocked_turns": [_blocked_turn(turn) for turn in reversed(report.blocked)],
        "changed_tests": report.changed_tests,
        "untested": report.untested,
        "debt": pending,
        "notices": dict(report.notices.most_common()),
        "warnings": [_warning(notice) for notice in reversed(report.warnings[-_MAX_WARNINGS:])],
        "pauses": report.pauses,
        "spend": _spend(report.spend),
    }


def _check(check: CheckHistory) -> dict[str, object]:
    median = check.median_seconds
    return {
        "contract": check.name,
        "pay_at": check.pay_at,
        "runs": len(check.runs),
        "cache_hits": check.hits,
        "reds": check.count("red"),
        "timeouts": check.count("timeout"),
        "blocked_turns": check.blocked_turns,
        "median_s": None if median is None else round(median, 3),
        "total_s": round(check.total_seconds, 3),
        "in_turns_s": round(check.seconds_in_turns, 3),
    }


def _move(move: Move) -> dict[str, object]:
    contract = move.contract
    return {"contract": contract.name, "from": contract.pay_at, "to": move.to, "cost_s": round(move.seconds, 3)}


def _blocked_turn(turn: BlockedTurn) -> dict[str, object]:
    return {"time": clock.iso(turn.at), "blocks": turn.blocks, "contracts": turn.contracts, "end": turn.end}


def _warning(notice: ledger.NoticeEntry) -> dict[str, object]:
    return {"time": clock.iso(notice.at), "code": notice.code, "subject": notice.subject, "text": notice.text}


def _spend(spend: Spending) -> dict[str, object]:
    suggested = None
    if spend.suggested:
        suggested = asdict(spend.suggested)
        del suggested["on_over"]
    subagents = dict(itertools.islice(spend.by_subagent.items(), _MAX_SPENDERS))
    return {
        **spend.total.figures(),
        "limits": asdict(spend.limits),
        "suggested_limits": suggested,
        "turns": [_turn_spend(turn) for turn in reversed(spend.turns[-_MAX_SPENDERS:])],
        "models": spent.models(spend.by_model),
        "subagents": spent.subagents(subagents),
        "repairs": spend.repairs.figures(),
    }


def _turn_spend(turn: TurnSpend) -> dict[str, object]:
    return {
        "session": turn.session,
        "since": clock.iso(turn.began),
        **turn.total.figures(),
        "stopped": turn.stopped,
        "subagents": turn.subagents.figures(),
        "repairs": turn.repairs.figures(),
    }
