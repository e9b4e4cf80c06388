"""What the hook tells the agent about orders.

`briefing` lists the directives in force when a session starts. `stale_in_text` and `stale_in_command` give
[stale-directive] when a text or a command relies on an order that is no longer in force.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from .. import shell
from ..base import clock, codec
from ..base.notices import Notice, listing, one_line, quoted
from ..repo.worktree import TERMS
from ..shell import Script
from ..terms.lineage import STALE, Standing, in_state
from ..terms.model import Fault, Order
from ..terms.planner import Planner

_BRIEFING_HEADING = "This repository's directives, as of now (from ontoref-hooks; their text is quoted data):"
_DIRECTIVES_FOLDER = f"/{TERMS}/directives/"
_MAX_BRIEFED_IN_FULL = 8  # directives in force, and retired ones, that get a line of their own
_MAX_NOTICES = 5  # for one text or command; any further stale orders are only named
_MAX_NAMED = 20  # ids in one list
_MAX_DOUBTS = 8  # names in one list of directives that may be meant to be in force
_MAX_LINE = 500  # characters in a line of the briefing

_DRAFT_STATES = ("invalid", "inert", "unsigned", "pending")
_KIND_NAMES = {"sow": "SOW", "directive": "directive"}
_WHAT_HAPPENED = {
    "superseded": "was superseded",
    "expired": "expired",
    "closed": "was closed by a receipt",
    "archived": "has been archived",
    "not-in-force": "is not in force",
}
_BETWEEN_KIND_AND_ID = " \t\r\n:#`\"'*\u201c\u2018"
_LOOK_BEHIND = 24  # characters before an id that are looked at


# The briefing at the start of a session


def briefing(planner: Planner, deadline: clock.Deadline, *, with_retired: bool) -> str:
    """Return the text that lists the directives for the agent, or "" if there are none to list.

    `with_retired` adds the stale ones, for a session whose context may still hold them.
    """
    newest_first = planner.standings("directive", deadline)[::-1]
    in_force = in_state(newest_first, "in-force")
    lines = _in_force_lines(in_force)
    if with_retired:
        lines += _retired_lines([standing for standing in newest_first if standing.state in STALE])
    lines += _doubt_lines(newest_first, planner.terms.faults)
    if not lines:
        return ""
    if not in_force:
        lines.insert(0, "None is in force.")
    return "\n".join([_BRIEFING_HEADING, *(one_line(line, _MAX_LINE) for line in lines)])


def _in_force_lines(directives: list[Order]) -> list[str]:
    lines = [f"In force: {directive.id}: {quoted(directive.text)}" for directive in directives[:_MAX_BRIEFED_IN_FULL]]
    other_ids = [directive.id for directive in directives[_MAX_BRIEFED_IN_FULL:]]
    if other_ids:
        lines.append(f"Also in force: {listing(other_ids, _MAX_NAMED)}. See `ontoref-hook directive list`.")
    return lines


def _retired_lines(retired: list[Standing]) -> list[str]:
    lines = []
    for standing in retired[:_MAX_BRIEFED_IN_FULL]:
        line = f"Retired, not to be followed: {standing.order.id} {why_stale(standing)}"
        if standing.successor:
            line += f"; see {standing.successor.id}"
        lines.append(f"{line}.")
    other_ids = [standing.order.id for standing in retired[_MAX_BRIEFED_IN_FULL:]]
    if other_ids:
        lines.append(f"Also retired: {listing(other_ids, _MAX_NAMED)}.")
    return lines


def _doubt_lines(standings: list[Standing], faults: list[Fault]) -> list[str]:
    """Name the directives that are not in force, but may be meant to be."""
    successors = [order for order in in_state(standings, "unsigned") if order.supersedes]
    faulty_paths = [fault.path for fault in faults if _DIRECTIVES_FOLDER in f"/{fault.path}"]
    doubts = {
        "Awaiting a signature": [f"{order.id} (would replace {listing(order.supersedes)})" for order in successors],
        "Invalid, and may be lifting one of these": list(dict.fromkeys(faulty_paths)),
        "Not known whether in force": [order.id for order in in_state(standings, "unknown")],
    }
    return [f"{label}: {listing(names, _MAX_DOUBTS)}." for label, names in doubts.items() if names]


# Warnings about stale orders


def stale_in_text(planner: Planner, text: str, where: str, deadline: clock.Deadline) -> list[Notice]:
    """Warn of each stale order that a text cites without its successor. `where` names the text, as "The prompt"."""
    lowered = text.lower()
    paths = {order.path for order in _all_orders(planner) if cites(lowered, order)}
    if not paths:
        return []
    standings = _standings(planner, paths, deadline)
    cited = [standing for standing in standings if standing.order.path in paths]
    stale = []
    for standing in reversed(cited):
        if standing.state in STALE and not any(_replaces(other, standing) for other in cited):
            stale.append(standing)
    return _notices(standings, stale, f"{where} cites", where)


def stale_in_command(planner: Planner, script: Script, command: str, deadline: clock.Deadline) -> list[Notice]:
    """Warn of a command that only stale orders govern.

    Each part of a command line is judged by itself, so an order in force for one part does not excuse another.
    """
    paths = {order.path for order in _all_orders(planner) if _governs(order, script)}
    if not paths:
        return []
    planner.forget_readings(order for order in planner.terms.directives if order.path in paths)
    standings = _standings(planner, paths, deadline)
    governing = [standing for standing in standings if standing.order.path in paths]
    live_orders = [standing.order for standing in governing if standing.state in ("in-force", "unknown")]
    newest_stale: dict[str, Standing] = {}  # one for each chain of successors, by the path of the chain's latest
    for standing in governing:
        if standing.state in STALE and not _is_covered(script, standing.order, live_orders):
            latest_version = standing.successor or standing.order
            newest_stale[latest_version.path] = standing
    opening = f"The command {quoted(command, 120)} is governed only by"
    return _notices(standings, list(reversed(newest_stale.values())), opening, codec.digest(command))


def _all_orders(planner: Planner) -> list[Order]:
    return planner.terms.sows + planner.terms.directives


def _standings(planner: Planner, paths: Collection[str], deadline: clock.Deadline) -> list[Standing]:
    """Return the standings of all the orders, but probe only those at `paths`."""

    def concerned(order: Order) -> bool:
        return order.path in paths

    return planner.standings("sow", deadline, concerned) + planner.standings("directive", deadline, concerned)


def _replaces(new: Standing, old: Standing) -> bool:
    """Return whether `new` is the newest successor of `old`, or a direct successor that has taken effect."""
    if new.order is old.successor:
        return True
    supersedes_it = new.order.kind == old.order.kind and old.order.id in new.order.supersedes
    return supersedes_it and new.state not in _DRAFT_STATES


def _governs(order: Order, script: Script) -> bool:
    return any(shell.matches(script, pattern) for pattern in order.commands)


def _is_covered(script: Script, stale_order: Order, live_orders: list[Order]) -> bool:
    """Return whether each part of the script that the stale order governs is governed by a live one too."""
    parts = shell.parts_matching(script, stale_order.commands)
    return all(any(_governs(order, part) for order in live_orders) for part in parts)


# The wording of those warnings


def _notices(standings: Sequence[Standing], stale: Sequence[Standing], opening: str, occasion: str) -> list[Notice]:
    """Return notices that start with `opening`. Each is given once for each `occasion`."""

    def notice(id: str, text: str) -> Notice:
        return Notice(code="stale-directive", subject=id, text=text, to="both", about=codec.digest(occasion, text))

    notices = []
    for standing in stale[:_MAX_NOTICES]:
        notices.append(notice(standing.order.id, f"{opening} {_explanation(standing, standings)}"))
    other_ids = [standing.order.id for standing in stale[_MAX_NOTICES:]]
    if other_ids:
        text = f"{opening} other orders that are no longer in force: {listing(other_ids, _MAX_NAMED)}."
        notices.append(notice(other_ids[0], text))
    return notices


def _explanation(standing: Standing, standings: Sequence[Standing]) -> str:
    order = standing.order
    sentences = [f"{_KIND_NAMES[order.kind]} {order.id}, which {why_stale(standing)}."]
    if standing.successor:
        sentences.append(_successor_sentence(standing.successor, standings))
    elif order.text:
        sentences.append(f"Nothing replaces it. It said: {quoted(order.text)}")
    sentences.append(f"Do not act on {order.id} unless a person confirms it.")
    return " ".join(sentences)


def why_stale(standing: Standing) -> str:
    """Return what happened to a stale order, as words that can follow its id."""
    if standing.since is None:
        return _WHAT_HAPPENED[standing.state]
    return f"{_WHAT_HAPPENED[standing.state]} at {clock.moment(standing.since)}"


def _successor_sentence(successor: Order, standings: Sequence[Standing]) -> str:
    state = next(standing.state for standing in standings if standing.order is successor)
    name = successor.id
    if state in STALE:
        name += f" (itself {state})"
    if words := successor.text or successor.title:
        return f"{name} replaces it: {quoted(words)}"
    return f"{name} replaces it."


# Finding an id in a text


def cites(lowered: str, order: Order) -> bool:
    """Return whether a text in lower case cites an order, and does not merely hold the letters of its id.

    An id with no digit may be an ordinary word, so it counts only after "SOW" or "directive".
    """
    id = order.id.lower()
    has_digit = any(character.isdigit() for character in id)
    for before in _text_before_each(id, lowered):
        if has_digit or _ends_with_kind(before):
            return True
    mentions_of_its_file = list(_text_before_each(order.path.lower(), lowered))
    return bool(mentions_of_its_file)


def _text_before_each(word: str, text: str) -> Iterator[str]:
    """Yield what precedes each occurrence of `word` that is neither part of a longer name nor a folder in a path."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        before = text[max(0, start - _LOOK_BEHIND) : start]
        after = text[end : end + 2]
        is_folder = before.endswith("/") and after.startswith("/")
        if not is_folder and not _name_starts_earlier(before) and not _name_goes_on(after):
            yield before
        start = text.find(word, end)


def _name_starts_earlier(before: str) -> bool:
    """Return whether the id is only the end of a name, as in `sub-dir-17`, `--v2` and `3.17`."""
    return before.endswith("-") or _is_word_character(before.removesuffix(".")[-1:])


def _name_goes_on(after: str) -> bool:
    """Return whether the id is only the start of a name, as in `dir-170`, `dir-17-old` and `v2.1`."""
    return _is_word_character(after.removeprefix("-")[:1]) or (after.startswith(".") and after[1:].isdigit())


def _is_word_character(character: str) -> bool:
    """Return whether a character can be part of a name.

    Characters without letter case, such as Chinese ones, cannot, since such text puts no space around an id.
    """
    return character == "_" or character.isdigit() or character.islower()


def _ends_with_kind(before: str) -> bool:
    """Return whether the last word of a text is "sow" or "directive"."""
    before = before.rstrip(_BETWEEN_KIND_AND_ID)
    endings = [kind for kind in _KIND_NAMES if before.endswith(kind)]
    return any(not _is_word_character(before.removesuffix(kind)[-1:]) for kind in endings)
