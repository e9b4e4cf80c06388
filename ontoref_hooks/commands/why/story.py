"""The account that the last Stop left, with that turn's spend, and what has happened since."""

from typing import Literal

from msgspec import Struct

from ...spend import totals
from ...spend.totals import Total
from ...state import ledger, tables
from ...state.records.accounts import Account
from ...state.records.spend import Spent
from ...state.store import Store
from ...terms.model import Limits, Terms
from .. import spent

_RECENT = 200  # entries of the ledger, among which the turn's spend is looked for


class Later(Struct, kw_only=True):
    """A turn since the one that has an account."""

    kind: Literal["open", "unchecked", "question"]
    session: str
    at: float
    spend: Total | None = None


class Story(Struct, kw_only=True):
    trusted: bool
    account: Account | None
    spend: Total | None
    later: Later | None
    limits: Limits
    moments: dict[str, str]  # by contract


def gather(store: Store, terms: Terms) -> Story:
    account, prices = store.get(tables.LAST_TURN), terms.settings.prices
    since, spend = account.at if account else 0, None
    for entry in store.entries(Spent, most=_RECENT):
        if account and entry.session == account.session and entry.began <= since:
            spend = totals.total(entry.shares, prices, entry.calls)
    meters = {meter.session: meter for meter in spent.latest(store) if meter.began > since}
    still_open = store.all(tables.TURN)
    later = [
        Later(kind="open", session=session, at=turn.active)
        for session, turn in still_open.items()
        if session in meters or (turn.active > since and not (account and account.opened == turn.opened))
    ]
    later += (
        Later(kind="unchecked", session=turn.session, at=turn.at)
        for turn in store.entries(ledger.Turn, most=1)
        if turn.at > since and turn.outcome in ("abandoned", "unchecked")
    )
    later += (
        Later(kind="question", session=meter.session, at=meter.began)
        for meter in meters.values()
        if meter.session not in still_open
    )
    if (last := max(later, key=lambda each: each.at, default=None)) and (meter := meters.get(last.session)):
        last.spend = totals.total(meter.shares, prices, meter.calls)
    return Story(
        trusted=bool(store.get(tables.TRUST)),
        account=account,
        spend=spend,
        later=last,
        limits=terms.settings.spend,
        moments={contract.name: contract.pay_at for contract in terms.contracts},
    )
