"""A made-up event, for a process that waits for a real one.

A forked process copies each page of memory at its first write, and Python writes to all that it reads. That is half of
what an idle event takes. After a rehearsal most of it is done.
"""

import json
import os
from contextlib import closing

from .. import hosts, shell
from ..base import clock, codec
from ..engine.turn import Turn, session_lock
from ..hosts import stand_in, wiring
from ..hosts.events import Event
from ..repo import worktree
from ..repo.worktree import Worktree
from ..state import tables
from ..state.records.turns import Session
from ..state.store import Store
from ..terms.model import Settings, Terms
from . import replies, session, spending, tools
from .context import AffectedWorktree, EventContext

_NOWHERE = Worktree(root=os.devnull, common=os.devnull, private=os.devnull)  # nothing can be read or written below it
_HOST = hosts.named(hosts.DEFAULT)
_EDIT = Event(kind="before-tool", host=_HOST.name, session="rehearsal", cwd=os.devnull, paths=[f"{os.devnull}/file"])


def play() -> None:
    """Handle the made-up event. This writes no file, starts no process, and leaves nothing that a real event uses."""
    payload = json.loads(json.dumps(stand_in.payload(_HOST, _EDIT)))
    terms = Terms(settings=Settings())
    wiring.sender(_HOST.name, payload)
    event = _HOST.parse(payload)
    assert event
    codec.dumps(_HOST.render(event.name, replies.combine(event, [])))
    worktree.holding(event.cwd)
    with closing(Store.open(_NOWHERE, in_memory=True)) as store:
        store.locks.take(session_lock(_NOWHERE, event.session))
        turn = Turn.new(store, event.session, terms, clock.ticks())
        turn.record.planned_paths.add("file")  # or it would be planned for
        context = EventContext(event, store, Session(), turn)
        tools.before(context, AffectedWorktree(worktree=_NOWHERE, is_direct=True, script=None))
        tools.after(context)
        session.is_from_person(context)
        spending.enforce(store, event, terms.settings)
        turn.save()
        store.put(tables.TERMS, terms.digest, terms)
        store.commit()
        store.get(tables.TURN, event.session)
        store.get(tables.TERMS, terms.digest)
    shell.read("""! grep -n "a" 'b' c/d""", os.devnull)
