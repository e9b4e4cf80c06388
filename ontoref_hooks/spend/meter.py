"""Counting a session's spend, from one prompt of a person to the next."""

import operator
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from ..base import clock, codec
from ..hosts.events import Event
from ..hosts.usage import Reader
from ..state.records.spend import MAIN, Cursor, Meter, Response, Share, Usage
from . import transcript

_MOST_COUNTED = 1000
_MOST_PROMPTS = 200
_MOST_EARLIER = 5
_OF_A_TURN = ("before-tool", "after-tool", "stop")  # the others may carry the id of a command to the host itself


def follow(meter: Meter | None, event: Event, reader: Reader | None, worktree: str, now: float) -> Meter:
    """The meter of the turn to which the event belongs. It reads no line."""
    prompted = event.kind == "prompt" and event.from_person
    # A prompt reaches only the repositories that the session is known to work in, so one can be missed.
    strange = bool(meter and event.prompt_id and not event.subagent and event.prompt_id not in meter.prompts)
    if meter is None or prompted or (strange and event.kind in _OF_A_TURN):
        meter = _begin(meter, event, reader, worktree, now, prompted=prompted)
    elif strange and event.kind == "prompt":
        meter.prompts = [*meter.prompts[:1], *meter.prompts[1:][-_MOST_PROMPTS:], event.prompt_id]
    # One event may concern two worktrees, which share the meter.
    if event.kind == "before-tool" and (call := f"{event.call} {event.sent}") != meter.last_call:
        meter.heard_calls, meter.last_call = meter.heard_calls + 1, call
    if event.transcript and not (event.subagent and MAIN in meter.cursors):
        meter.cursors.setdefault(MAIN, Cursor(path=event.transcript)).path = event.transcript
    elif event.transcript and all(cursor.path != event.transcript for cursor in meter.cursors.values()):
        meter.cursors.setdefault(event.subagent, Cursor(path=event.transcript))
    return meter


def _begin(last: Meter | None, event: Event, reader: Reader | None, worktree: str, now: float, prompted: bool) -> Meter:
    meter = Meter(session=event.session, host=event.host, worktree=worktree, began=now)
    meter.prompts = [event.prompt_id] if event.prompt_id else []
    meter.renewable = prompted or bool(event.prompt_id)
    known = last.cursors if last else {}
    paths = {agent: cursor.path for agent, cursor in known.items()}
    if reader and event.transcript:
        paths |= _files(reader, event.transcript, event.session, now if prompted else 0)
    for agent, path in paths.items():
        old = known.get(agent, Cursor(path=path))
        unplaced = Cursor(path=path, offset=old.offset, mark=old.mark, placed=False)
        meter.cursors[agent] = transcript.at_end(path, old) if prompted else unplaced
    if last:
        meter.earlier = [*last.earlier, _ended(last, meter.cursors if prompted else {})][-_MOST_EARLIER:]
        if MAIN in known:  # a host may write its last response again, as when a tool call is cancelled
            meter.cursors[MAIN].latest = known[MAIN].latest
    return meter


def _ended(last: Meter, starts: Mapping[str, Cursor]) -> Meter:
    """With the cursors that have something left to read before the next turn `starts`."""
    cursors = {
        agent: replace(last.cursors.get(agent, Cursor(path=start.path)), end=start.offset)
        for agent, start in starts.items()
    }
    return replace(last, earlier=[], cursors={agent: c for agent, c in cursors.items() if c.offset != c.end})


def _files(reader: Reader, main: str, session: str, since: float) -> dict[str, str]:
    """By agent."""
    return {agent: path for path, agent in reader.subagents(main, session, since).items()} | {MAIN: main}


def discover(meter: Meter, reader: Reader) -> None:
    """Take in the subagents that have started since the last look."""
    if MAIN in meter.cursors:
        followed = {cursor.path for cursor in meter.cursors.values()}
        for agent, path in _files(reader, meter.cursors[MAIN].path, meter.session, meter.began).items():
            if path not in followed:
                meter.cursors.setdefault(agent, Cursor(path=path)).path = path


def read_on(meter: Meter, reader: Reader | None, deadline: clock.Deadline, *, at_rest: bool) -> str:
    """Count what is new. Return why the count falls short, if it is known to.

    Unless the agent is `at_rest`, its last response may be unwritten, and that response's calls not yet made.
    """
    trouble = "the host names no transcript that this version can read"
    if reader and meter.cursors:
        troubles = [_read(meter, agent, reader, deadline, at_rest) for agent in meter.cursors]
        trouble = next(filter(None, troubles), "")
    written = sum(share.calls for share in meter.shares)
    unmade = sum(len(cursor.latest.calls) for cursor in meter.cursors.values() if cursor.latest and cursor.responses)
    meter.calls = max(meter.calls, meter.heard_calls, written if at_rest else written - unmade)
    return trouble


def _read(meter: Meter, agent: str, reader: Reader, deadline: clock.Deadline, at_rest: bool) -> str:
    cursor, responses = meter.cursors[agent], []
    misshapen = garbled = others = 0
    try:
        for line in transcript.new_lines(cursor, meter.prompts, deadline):
            try:
                response = reader.response(line)
            except msgspec.ValidationError:
                misshapen += 1
            except (ValueError, RecursionError):
                garbled += 1
            else:
                responses += [response] if response else []
                others += not (response or any(id.encode(errors="replace") in line for id in meter.prompts))
    except OSError as error:
        return f"{cursor.path} cannot be read ({error.strerror})" if agent == MAIN else ""
    finally:
        if responses:
            count(meter, agent, reader.title(cursor.path) if agent != MAIN else "", responses)
    cursor.strange_lines += others + garbled
    unanswered = agent == MAIN and not cursor.responses and (garbled or (at_rest and cursor.strange_lines))
    return f"{cursor.path} is not in a shape that this version understands" if misshapen or unanswered else ""


def count(meter: Meter, agent: str, title: str, responses: Iterable[Response]) -> None:
    """Add what these lines tell beyond the earlier ones. Of two figures for one response, the larger is the later."""
    cursor, counted = meter.cursors[agent], dict.fromkeys(meter.counted)
    growing = {cursor.latest.id: cursor.latest} if cursor.latest else {}
    for line in responses:
        key = codec.digest(line.id)
        if line.id and line.id not in growing and key in counted:
            continue
        before = growing.get(line.id) if line.id else None
        before = before or Response(id=line.id)
        calls = list(dict.fromkeys([*before.calls, *line.calls]))
        whole = replace(line, usage=before.usage.combined(line.usage, max), calls=calls)
        cursor.latest = growing[line.id] = whole
        cursor.responses += bool(whole.usage and not before.usage)
        counted[key] = None
        more = whole.usage.combined(before.usage, operator.sub)
        _add(meter, Share(agent=agent, title=title, model=line.model), more, len(calls) - len(before.calls))
    meter.counted = list(counted)[-_MOST_COUNTED:]


def _add(meter: Meter, blank: Share, usage: Usage, calls: int) -> None:
    if not (usage or calls):
        return
    key = blank.agent, blank.model, meter.repairing
    share = next((share for share in meter.shares if (share.agent, share.model, share.repairing) == key), None)
    if share is None:
        meter.shares.append(share := replace(blank, repairing=meter.repairing))
    share.usage, share.calls = share.usage.combined(usage, operator.add), share.calls + calls
