"""What a person should hear of a turn's changes, whatever the checks say."""

from __future__ import annotations

from collections.abc import Collection

from .. import hosts
from ..authorship import history
from ..base import codec
from ..base.notices import Notice, listing
from ..repo.git import Git
from ..repo.worktree import TERMS
from ..terms import lineage, loading
from ..terms.model import Terms
from ..terms.scope import Paths
from .turn import Turn


def notices(turn: Turn) -> list[Notice]:
    """Return the notices about work that no check can see, and about changes to the terms."""
    own = turn.work().changes.own
    unseen = [path for path in turn.written() if path not in turn.tracker.history.changes]
    found = _put_aside(turn, own) if turn.record.calls.used_git else []
    if own.all or unseen:
        found += _terms_changed(turn, own, unseen) + _unwatched(turn.git, unseen)
    return found


def _put_aside(turn: Turn, own: Paths) -> list[Notice]:
    """Tell of work that the turn has stashed, or committed on another branch than the one that is checked out."""
    record, git = turn.tracker.history, turn.git
    gone = [path for path in record.changes if history.was_ever_own(record, path) and path not in own]
    places = []
    if turn.record.calls.stashes.intersection(git.stashes() if turn.record.calls.stashes else ()):
        places.append("in a stash")
    commits = [] if record.reflog_size is None else turn.worktree.commits_since(record.reflog_size)
    if not record.latest.conflicts and git.on_other_branches(commits):  # a rebase that has stopped will bring them
        places.append("on another branch")
    if not places:
        return []
    what = f"This turn's work on {listing(gone)}" if gone else "Work of this turn"
    text = f"{what} lies {' and '.join(places)}, so no check saw it. Bring it back, and run `ontoref-hook check`."
    return [Notice(code="unchecked", subject="work that was put aside", text=text, about=None)]


def still_running(turn: Turn) -> list[Notice]:
    """Tell of a command that the turn leaves running, since what that writes from now on is no turn's work."""
    if not any(call.in_background for call in turn.record.calls.commands.values()):
        return []
    text = "A command that this turn started in the background may still be running, and no check sees what it "
    text += "writes from now on. If it changes files, run `ontoref-hook check` when it has ended."
    return [Notice(code="unchecked", subject="a background command", text=text, about=None)]


def _terms_changed(turn: Turn, own: Paths, unseen: Collection[str]) -> list[Notice]:
    """`unseen` holds the paths that the turn wrote and that no snapshot shows; hosts' settings are often ignored."""
    terms = turn.terms
    scripts = {script for contract in terms.contracts for script in contract.scripts}
    scripts.update(script for sow in terms.sows for script in sow.probe_scripts)
    scripts.update(word.removeprefix("./") for word in terms.settings.planner)

    def is_terms(path: str) -> bool:
        return f"/{TERMS}/" in f"/{path}" and f"/{TERMS}/runs/" not in f"/{path}"

    def matters(path: str) -> bool:
        return is_terms(path) or path in scripts or path in hosts.SETTINGS_FILES

    changed = [path for path in own.all if matters(path)]
    if hidden := [path for path in unseen if matters(path)]:
        changed += sorted(turn.git.ignored(hidden))
    if not changed:
        return []
    text = f"This turn changed {listing(changed)}."
    if any(map(is_terms, changed)):
        before, after = (
            _in_force(t, turn.record.opened) for t in (terms, loading.current(turn.store, "glance", turn.budget.left()))
        )
        if left := [name for name in before if name not in after]:
            text += f" No longer in force: {listing(left, 30)}."
        if altered := [name for name in before if after.get(name, before[name]) != before[name]]:
            text += f" On other terms: {listing(altered, 30)}."
    about = codec.digest(text, [turn.tracker.history.latest.changes.get(path, turn.record.opened) for path in changed])
    return [Notice(code="terms-changed", subject=changed[0], text=text, about=about)]


def _in_force(terms: Terms, now: float) -> dict[str, object]:
    standings = lineage.standings(terms.sows, now, {sow.path: True for sow in terms.sows})
    orders = (standing.order for standing in standings if standing.state == "in-force")
    return {c.name: (c.terms, c.pay_at, c.on_fail, sow.probe, sow.end) for sow in orders for c in sow.contracts}


def _unwatched(git: Git, unseen: Collection[str]) -> list[Notice]:
    """Edits that git was told not to notice."""
    if not unseen or not (paths := git.unwatched(unseen)):
        return []
    text = (
        f"No check saw the edit of {listing(paths)}, which git is told to pass over (assume-unchanged, skip-worktree)."
    )
    return [Notice(code="unchecked", subject=paths[0], text=text, about=text)]
