"""[stale-directive]: a text or a command that leans on an order which is no longer in force."""

from __future__ import annotations

from .. import clock, lean
from ..notices import Notice, quoted
from ..terms.lineage import STALE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..shell import Script
    from ..terms.lineage import Standing
    from ..terms.model import Order
    from ..terms.planner import Planner

_MOST = 5  # notices for one text


def in_text(planner: Planner, text: str, where: str, deadline: clock.Deadline) -> list[Notice]:
    """`where` names the text: "The prompt"."""
    lowered = text.lower()

    def cited(order: Order) -> bool:
        return order.path in text or (order.id.lower() in lowered and _cites(text, order.id, bare=_has_digit(order.id)))

    standings = _standings(planner, cited, deadline)
    notices = []
    for standing in reversed(standings):
        order = standing.order
        if standing.state in STALE and cited(order):
            direct = (s.order for s in standings if s.order.kind == order.kind and order.id in s.order.supersedes)
            successors = (standing.successor, *direct) if standing.successor else ()
            if not any(_cites(text, successor.id, bare=True) for successor in successors):
                notices.append(_notice(standings, standing, f"{where} cites", where))
    return notices[:_MOST]


def in_command(planner: Planner, script: Script, command: str, deadline: clock.Deadline) -> list[Notice]:
    def governs(order: Order, part: Script = script) -> bool:
        return any(map(part.matches, order.commands))

    matched = {order.path for order in (*planner.terms.directives, *planner.terms.sows) if governs(order)}
    if not matched:
        return []
    planner.forget_readings(order for order in planner.terms.directives if order.path in matched)
    standings = _standings(planner, lambda order: order.path in matched, deadline)
    live = [s.order for s in standings if s.order.path in matched and s.state in ("in-force", "unknown")]
    newest: dict[str, Standing] = {}  # of each order's versions
    for standing in (s for s in standings if s.order.path in matched and s.state in STALE):
        parts = [part for part in script.singly() if governs(standing.order, part)] or [script]
        if not all(any(governs(order, part) for order in live) for part in parts):
            newest[(standing.successor or standing.order).path] = standing
    lead = f"The command {quoted(command, 120)} is governed only by"
    return [_notice(standings, standing, lead, lean.digest(command)) for standing in newest.values()][:_MOST]


def _standings(planner: Planner, concerned: Callable[[Order], bool], deadline: clock.Deadline) -> list[Standing]:
    return planner.standings("sow", deadline, concerned) + planner.standings("directive", deadline, concerned)


def _has_digit(id: str) -> bool:
    return any(character.isdigit() for character in id)


def _cites(text: str, id: str, *, bare: bool) -> bool:
    """As a whole word. Unless it may stand `bare`, it has to follow the word SOW or directive."""
    if id.lower() not in text.lower():
        return False
    import re

    lead = r"(?<![\w-])(?<!\w\.)" if bare else r"""\b(?:sow|directive)[ \t:]{1,4}[`"'*“‘]{0,2}"""  # noqa: RUF001
    found = re.finditer(rf"{lead}{re.escape(id)}(?!\w|-\w|\.\d)", text, re.IGNORECASE)
    return any(text[match.start() - 1 : match.start()] + text[match.end() : match.end() + 1] != "//" for match in found)


def why_stale(standing: Standing) -> str:
    when = f" at {clock.moment(standing.since)}" if standing.since is not None else ""
    if standing.successor:
        return f"was superseded{when}"
    verbs = {"expired": "expired", "closed": "was closed by a receipt", "archived": "has been archived"}
    return verbs.get(standing.state, "is not in force") + when


def _notice(standings: list[Standing], standing: Standing, lead: str, about: str) -> Notice:
    order, successor = standing.order, standing.successor
    text = f"{lead} {'SOW' if order.kind == 'sow' else 'directive'} {order.id}, which {why_stale(standing)}."
    if successor:
        state = next(s.state for s in standings if s.order is successor)
        words = successor.text or successor.title
        text += f" {successor.id}{f' (itself {state})' if state in STALE else ''} replaces it"
        text += f": {quoted(words)}" if words else "."
    elif order.text:
        text += f" Nothing replaces it. It said: {quoted(order.text)}"
    text += f" Do not act on {order.id} unless a person confirms it."
    return Notice(code="stale-directive", subject=order.id, text=text, to="both", about=f"{about} {standing.state}")
