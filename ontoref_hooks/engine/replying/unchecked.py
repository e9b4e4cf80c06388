"""What a person should hear of a turn's changes, whatever the checks say."""

from collections.abc import Collection

from ... import hosts
from ...authorship import history
from ...base import codec
from ...base.notices import Notice, listing
from ...repo.git import Git
from ...repo.worktree import TERMS
from ...terms import lineage, loading
from ...terms.model import Terms
from ...terms.patterns import Paths
from ..turn import Turn


def notices(turn: Turn) -> list[Notice]:
    """Return the notices about work that no check can see, and about changes to the terms."""
    own = turn.work().changes.own
    unseen = [path for path in turn.written() if path not in turn.tracker.history.changes]
    found = []
    if turn.record.calls.used_git:
        found += _put_aside(turn, own)
    if own.all or unseen:
        found += _terms_changed(turn, own, unseen) + _unwatched(turn.git, unseen)
    return found


def _put_aside(turn: Turn, own: Paths) -> list[Notice]:
    """Tell of work that the turn has stashed, or committed on another branch than the one that is checked out."""
    places = []
    own_stashes = turn.record.calls.stashes
    if own_stashes and own_stashes.intersection(turn.git.stashes()):
        places.append("in a stash")
    if _has_committed_elsewhere(turn):
        places.append("on another branch")
    if not places:
        return []
    record = turn.tracker.history
    gone = [path for path in record.changes if history.was_ever_own(record, path) and path not in own]
    what = f"This turn's work on {listing(gone)}" if gone else "Work of this turn"
    text = f"{what} lies {' and '.join(places)}, so no check saw it. Bring it back, and run `ontoref-hook check`."
    return [Notice(code="unchecked", subject="work that was put aside", text=text, about=None)]


def _has_committed_elsewhere(turn: Turn) -> bool:
    record = turn.tracker.history
    is_in_rebase = bool(record.latest.conflicts)  # it will bring the commits back when it goes on
    if record.reflog_size is None or is_in_rebase:
        return False
    return bool(turn.git.on_other_branches(turn.worktree.commits_since(record.reflog_size)))


def still_running(turn: Turn) -> list[Notice]:
    """Tell of a command that the turn leaves running, since what that writes from now on is no turn's work."""
    if not any(call.in_background for call in turn.record.calls.commands.values()):
        return []
    text = "A command that this turn started in the background may still be running, and no check sees what it "
    text += "writes from now on. If it changes files, run `ontoref-hook check` when it has ended."
    return [Notice(code="unchecked", subject="a background command", text=text, about=None)]


def _terms_changed(turn: Turn, own: Paths, unseen: Collection[str]) -> list[Notice]:
    """Return a notice if the turn changed the terms or a host's settings.

    `unseen` holds the paths that the turn wrote and that no snapshot shows; hosts' settings are often ignored.
    """
    scripts = _scripts_of(turn.terms)

    def matters(path: str) -> bool:
        return _is_terms_file(path) or path in scripts or path in hosts.SETTINGS_FILES

    changed = list(filter(matters, own.all))
    if hidden := list(filter(matters, unseen)):
        changed += sorted(turn.git.ignored(hidden))
    if not changed:
        return []
    text = f"This turn changed {listing(changed)}."
    if any(map(_is_terms_file, changed)):
        text += _on_affected_checks(turn)
    content = turn.tracker.history.latest.changes
    about = codec.digest(text, [content.get(path, turn.record.opened) for path in changed])
    return [Notice(code="terms-changed", subject=changed[0], text=text, about=about)]


def _scripts_of(terms: Terms) -> set[str]:
    scripts = {script for contract in terms.contracts for script in contract.scripts}
    scripts.update(script for sow in terms.sows for script in sow.probe_scripts)
    scripts.update(word.removeprefix("./") for word in terms.settings.planner)
    return scripts


def _is_terms_file(path: str) -> bool:
    return f"/{TERMS}/" in f"/{path}" and f"/{TERMS}/runs/" not in f"/{path}"


def _on_affected_checks(turn: Turn) -> str:
    """Return the sentences on the checks that the changed terms have ended or altered."""
    before = _in_force(turn.terms, turn.record.opened)
    after = _in_force(loading.current(turn.store, "glance", turn.budget.left()), turn.record.opened)
    text = ""
    if ended := [name for name in before if name not in after]:
        text += f" No longer in force: {listing(ended, 30)}."
    if altered := [name for name in before if name in after and after[name] != before[name]]:
        text += f" On other terms: {listing(altered, 30)}."
    return text


def _in_force(terms: Terms, now: float) -> dict[str, object]:
    """Return a value for each check in force, which differs if the check's terms do. Each probe is taken to say yes."""
    readings = {sow.path: True for sow in terms.sows}
    found: dict[str, object] = {}
    for standing in lineage.standings(terms.sows, now, readings):
        if standing.state == "in-force":
            sow = standing.order
            for contract in sow.contracts:
                found[contract.name] = (contract.terms, contract.pay_at, contract.on_fail, sow.probe, sow.end)
    return found


def _unwatched(git: Git, unseen: Collection[str]) -> list[Notice]:
    """Tell of edits that git has been told not to notice."""
    if not unseen:
        return []
    paths = git.unwatched(unseen)
    if not paths:
        return []
    text = f"No check saw the edit of {listing(paths)}, which git is told to pass over"
    text += " (assume-unchanged, skip-worktree)."
    return [Notice(code="unchecked", subject=paths[0], text=text, about=text)]
