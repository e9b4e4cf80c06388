"""Counts what a session spends, from one prompt of a person to the next.

At each event, `meter_for` picks the turn's meter, `find_subagents` finds the transcripts of new subagents, and
`count_new` counts what the host has added to each transcript. A cursor for each file keeps the work proportional to
what is new.
"""

import operator
import os
import stat
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from ..base import clock, codec
from ..hosts.events import Event
from ..hosts.usage import TranscriptReader
from ..state.records.spend import MAIN, Meter, Response, Share, TranscriptCursor

_MAX_COUNTED_IDS = 1000
_MAX_PROMPT_IDS = 200
_MAX_EARLIER_TURNS = 5
# The events whose prompt id is a turn's. The others may carry the id of a command to the host itself.
_EVENTS_OF_A_TURN = ("before-tool", "after-tool", "stop")

LONGEST_LINE = 16 << 20  # a longer one holds a tool's output or an image, and is skipped
_CHECKSUM_BYTES = 512  # before a cursor; their checksum shows whether the file is still the same one


# Which turn an event belongs to


def meter_for(meter: Meter | None, event: Event, reader: TranscriptReader | None, worktree: str, now: float) -> Meter:
    """Return the meter of the event's turn: the given one, or a new one. No line of a transcript is read."""
    is_persons_prompt = event.kind == "prompt" and event.from_person
    # A prompt reaches only the repositories that the session is known to work in, so one can be missed.
    has_unknown_prompt = meter and event.prompt_id and not event.subagent and event.prompt_id not in meter.prompts
    has_missed_a_prompt = has_unknown_prompt and event.kind in _EVENTS_OF_A_TURN
    if meter is None or is_persons_prompt or has_missed_a_prompt:
        meter = _begin_turn(meter, event, reader, worktree, now, at_prompt=is_persons_prompt)
    elif has_unknown_prompt and event.kind == "prompt":  # a notification, which goes on with the same turn
        persons, notifications = meter.prompts[:1], meter.prompts[1:]
        meter.prompts = [*persons, *notifications[-_MAX_PROMPT_IDS:], event.prompt_id]

    # An event that concerns two worktrees comes here twice, and its call must be counted once.
    call = f"{event.call} {event.sent}"
    if event.kind == "before-tool" and call != meter.last_call:
        meter.heard_calls += 1
        meter.last_call = call
    if event.transcript:
        _note_transcript(meter, event.subagent, event.transcript)
    return meter


def _begin_turn(
    last: Meter | None, event: Event, reader: TranscriptReader | None, worktree: str, now: float, *, at_prompt: bool
) -> Meter:
    """Return a new meter. Unless it begins `at_prompt`, the turn's start has yet to be found in each transcript."""
    meter = Meter(session=event.session, host=event.host, worktree=worktree, began=now)
    meter.renewable = at_prompt or bool(event.prompt_id)
    if event.prompt_id:
        meter.prompts = [event.prompt_id]

    old_cursors = {}
    if last:
        old_cursors = last.cursors
    paths = {agent: cursor.path for agent, cursor in old_cursors.items()}
    if reader and event.transcript:
        since = now if at_prompt else 0
        paths |= _transcripts(reader, event.transcript, event.session, since)
    for agent, path in paths.items():
        old = old_cursors.get(agent, TranscriptCursor(path=path))
        if at_prompt:
            meter.cursors[agent] = _cursor_at_end(path, old)
        else:
            meter.cursors[agent] = TranscriptCursor(path=path, offset=old.offset, mark=old.mark, placed=False)

    if last:
        meter.earlier = [*last.earlier, _ended_turn(last, meter.cursors)][-_MAX_EARLIER_TURNS:]
    if MAIN in old_cursors:  # a host may write its last response again, as when a tool call is cancelled
        meter.cursors[MAIN].latest = old_cursors[MAIN].latest
    return meter


def _ended_turn(last: Meter, next_starts: Mapping[str, TranscriptCursor]) -> Meter:
    """Return the last turn's meter, with only the cursors that have lines left to read before the next turn starts."""
    cursors = {}
    for agent, start in next_starts.items():
        cursor = last.cursors.get(agent, TranscriptCursor(path=start.path))
        if start.placed and cursor.offset != start.offset:
            cursors[agent] = replace(cursor, end=start.offset)
    return replace(last, earlier=[], cursors=cursors)


# Which transcripts the turn has


def find_subagents(meter: Meter, reader: TranscriptReader) -> None:
    """Follow the subagents that have started since the last look."""
    if MAIN not in meter.cursors:
        return
    followed = {cursor.path for cursor in meter.cursors.values()}
    for agent, path in _transcripts(reader, meter.cursors[MAIN].path, meter.session, meter.began).items():
        if path not in followed:
            _follow_file(meter, agent, path)


def _transcripts(reader: TranscriptReader, main: str, session: str, since: float) -> dict[str, str]:
    """Return the path of each agent's transcript."""
    paths = {agent: path for path, agent in reader.subagents(main, session, since).items()}
    paths[MAIN] = main
    return paths


def _note_transcript(meter: Meter, subagent: str, path: str) -> None:
    """Follow the transcript that an event names. A subagent's event may name the main one, or its own."""
    if not subagent or MAIN not in meter.cursors:
        _follow_file(meter, MAIN, path)
    elif all(cursor.path != path for cursor in meter.cursors.values()):
        meter.cursors.setdefault(subagent, TranscriptCursor(path=path))


def _follow_file(meter: Meter, agent: str, path: str) -> None:
    cursor = meter.cursors.setdefault(agent, TranscriptCursor(path=path))
    cursor.path = path


# Counting the responses in them


def count_new(meter: Meter, reader: TranscriptReader | None, deadline: clock.Deadline, *, at_rest: bool) -> str:
    """Count what is new in the transcripts. Return why the count falls short, or an empty string.

    The agent is `at_rest` when it has stopped. Until then, the host may not have written its last response, and the
    tool calls of the last one that is written may not have been made.
    """
    problem = "the host names no transcript that this version can read"
    if reader and meter.cursors:
        problems = [_read_agent(meter, agent, reader, deadline, at_rest) for agent in meter.cursors]
        problem = next(filter(None, problems), "")

    calls_made = sum(share.calls for share in meter.shares)
    if not at_rest:
        for cursor in meter.cursors.values():
            if cursor.latest and cursor.responses:
                calls_made -= len(cursor.latest.calls)
    meter.calls = max(meter.calls, meter.heard_calls, calls_made)
    return problem


def _read_agent(meter: Meter, agent: str, reader: TranscriptReader, deadline: clock.Deadline, at_rest: bool) -> str:
    """Count what is new in one agent's transcript. Return what went wrong, or an empty string."""
    cursor = meter.cursors[agent]
    lines = _ParsedLines(reader, meter.prompts)
    try:
        for line in _new_lines(cursor, meter.prompts, deadline):
            lines.add(line)
    except OSError as error:
        if agent == MAIN:
            return f"{cursor.path} cannot be read ({error.strerror})"
        return ""
    finally:
        if lines.responses:
            title = "" if agent == MAIN else reader.title(cursor.path)
            _count(meter, agent, title, lines.responses)

    cursor.strange_lines += lines.unrecognised + lines.not_json
    has_no_response = agent == MAIN and not cursor.responses
    should_have_one = lines.not_json or (at_rest and cursor.strange_lines)
    if lines.wrong_shape or (has_no_response and should_have_one):
        return f"{cursor.path} is not in a shape that this version understands"
    return ""


class _ParsedLines:
    """The responses among some lines of a transcript, and how many of the other lines could not be understood."""

    def __init__(self, reader: TranscriptReader, prompt_ids: list[str]) -> None:
        self._reader = reader
        self._prompt_ids = [id.encode(errors="replace") for id in prompt_ids]
        self.responses: list[Response] = []
        self.wrong_shape = 0  # responses whose fields have other types than expected
        self.not_json = 0
        self.unrecognised = 0  # neither a response nor a prompt

    def add(self, line: bytes) -> None:
        try:
            response = self._reader.response(line)
        except msgspec.ValidationError:
            self.wrong_shape += 1
        except (ValueError, RecursionError):
            self.not_json += 1
        else:
            if response:
                self.responses += [*self._reader.consultations(line), response]
            elif not any(id in line for id in self._prompt_ids):
                self.unrecognised += 1


def _count(meter: Meter, agent: str, title: str, responses: Iterable[Response]) -> None:
    """Add these responses to the meter, less what earlier lines have already counted of them.

    A response may be spread over several lines with one id. Its figures only grow, so the largest count.
    """
    cursor = meter.cursors[agent]
    counted = dict.fromkeys(meter.counted)  # an ordered set
    growing = {}  # the responses of which more lines may follow, by id
    if cursor.latest:
        growing[cursor.latest.id] = cursor.latest
    for line in responses:
        key = codec.digest(line.id)
        if line.id and line.id in growing:
            before = growing[line.id]
        elif line.id and key in counted:  # a copy, as in a forked session
            continue
        else:
            before = Response(id=line.id)
        calls = list(dict.fromkeys(before.calls + line.calls))
        whole = replace(line, usage=before.usage.combined(line.usage, max), calls=calls)
        cursor.latest = whole
        growing[line.id] = whole
        counted[key] = None
        if whole.usage and not before.usage:
            cursor.responses += 1

        more_usage = whole.usage.combined(before.usage, operator.sub)
        more_calls = len(calls) - len(before.calls)
        if more_usage or more_calls:
            share = _share_of(meter, agent, title, line.model)
            share.usage = share.usage.combined(more_usage, operator.add)
            share.calls += more_calls
    meter.counted = list(counted)[-_MAX_COUNTED_IDS:]


def _share_of(meter: Meter, agent: str, title: str, model: str) -> Share:
    """Return the share to which an agent's use of a model is added now. It is made if the meter has none."""
    for share in meter.shares:
        if (share.agent, share.model, share.repairing) == (agent, model, meter.repairing):
            return share
    share = Share(agent=agent, title=title, model=model, repairing=meter.repairing)
    meter.shares.append(share)
    return share


# Reading a file that the host is still writing, and may replace


def _cursor_at_end(path: str, known: TranscriptCursor | None) -> TranscriptCursor:
    """Return a cursor for what is written from now on. A file that does not exist yet is read from its start."""
    try:
        size = _size(path)
        if known and size == known.offset:
            return TranscriptCursor(path=path, offset=known.offset, mark=known.mark)
        with open(path, "rb") as file:
            return TranscriptCursor(path=path, offset=size, mark=_checksum(file, size))
    except OSError:
        return TranscriptCursor(path=path)


def _new_lines(cursor: TranscriptCursor, prompts: Sequence[str], deadline: clock.Deadline) -> Iterator[bytes]:
    """Yield the whole lines after the cursor, and move it along. `prompts` are the turn's ids. Raises OSError."""
    if _size(cursor.path) == cursor.offset and cursor.placed:
        return
    with open(cursor.path, "rb", buffering=1 << 16) as file:
        cursor.offset = _where_to_start(file, cursor, prompts, deadline)
        cursor.placed = True
        for line, end in _lines(file, cursor.offset, deadline):
            if cursor.end is not None and end > cursor.end:
                break
            cursor.offset = end
            if line.strip():
                yield line
        cursor.mark = _checksum(file, cursor.offset)


def _where_to_start(file: BinaryIO, cursor: TranscriptCursor, prompts: Sequence[str], deadline: clock.Deadline) -> int:
    """Return the offset to read from, in a file that the host may have replaced.

    In doubt it is the end of the file, since counting an earlier turn's tokens could stop this turn wrongly.
    """
    size = file.seek(0, os.SEEK_END)
    is_same_file = cursor.offset <= size and _checksum(file, cursor.offset) == cursor.mark
    if not is_same_file:
        found = None
        if cursor.latest:
            found = _find(file, 0, [cursor.latest.id], deadline)
        if found is None:
            found = _find(file, 0, prompts, deadline)
    elif cursor.placed and cursor.offset:
        return cursor.offset
    else:
        # The prompt is looked for in a new file too, since a forked session's begins with a copy of its history.
        found = _find(file, cursor.offset, prompts, deadline)
    if found is not None:
        return found
    if is_same_file and cursor.placed:
        return 0
    return size


def _find(file: BinaryIO, offset: int, ids: Sequence[str], deadline: clock.Deadline) -> int | None:
    """Return the offset of the first line that holds one of the ids. It takes at most half of the time that is left."""
    quoted_ids = [f'"{id}"'.encode(errors="replace") for id in ids if id]
    if not quoted_ids:
        return None
    for line, end in _lines(file, offset, deadline.within(deadline.left() / 2)):
        if any(id in line for id in quoted_ids):
            return end - len(line)
    return None


def _lines(file: BinaryIO, offset: int, deadline: clock.Deadline) -> Iterator[tuple[bytes, int]]:
    """Yield each line with the offset after it, up to a last line that is only half written.

    A line that is too long, or that began before `offset`, is yielded as empty bytes, so that the caller moves past it.
    """
    at_line_start = _bytes_before(file, offset)[-1:] in (b"", b"\n")
    file.seek(offset)
    while deadline.left():
        line = file.readline(LONGEST_LINE)
        ends_line = line.endswith(b"\n")
        if not ends_line and len(line) < LONGEST_LINE:
            return
        offset += len(line)
        if at_line_start and ends_line:
            yield line, offset
        else:
            yield b"", offset
        at_line_start = ends_line


def _checksum(file: BinaryIO, offset: int) -> int:
    return zlib.crc32(_bytes_before(file, offset))


def _bytes_before(file: BinaryIO, offset: int) -> bytes:
    length = min(offset, _CHECKSUM_BYTES)
    return os.pread(file.fileno(), length, offset - length)


def _size(path: str) -> int:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
        raise OSError(0, "Not a regular file")
    return status.st_size
