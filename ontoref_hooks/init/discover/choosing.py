"""From all the candidates, to one for each thing that is checked."""

import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ...base import files
from .model import LAYOUT, Candidate
from .project import is_showpiece
from .scopes import is_named
from .tools import UNKNOWN

_SERVE_NESTED_PACKAGES = ("ruff", "ruff-format", "black", "prettier", "biome", "rubocop")
_VERBOSITY = re.compile(r"-[qsv]+|--verbose|--quiet")


def choose(candidates: Sequence[Candidate], present: Sequence[Candidate]) -> list[Candidate]:
    """What can run wins, then what may run unasked, then the earlier. Those `present` are in the terms already."""
    wanted = [_in_context(found, candidates) for found in candidates if not all(map(is_showpiece, found.targets))]
    chosen: list[Candidate] = []
    for found in sorted(wanted, key=lambda found: (bool(found.lack), bool(found.doubt))):
        if found.command and not any(_is_repeat(found, other) for other in (*present, *chosen)):
            chosen.append(found)
    return chosen


def _in_context(found: Candidate, others: Sequence[Candidate]) -> Candidate:
    """A suite that the project runs only in its own way may hold tests that are not to be run freely."""
    if not found.origin.implied or not found.tool.tests:
        return found
    here = [other for other in others if other.origin.package is found.origin.package and not other.origin.implied]
    own = [each for each in here if each.tool is UNKNOWN and each.origin.runs_tests and not (each.doubt or each.lack)]
    if own and found.origin.name == LAYOUT:
        return replace(found, doubt=f"the project runs its tests with `{own[0].origin.call}`")
    uses = [other for other in here if other.tool.kind == found.tool.kind]
    calls = [use.origin.call for use in uses if use.origin.call]
    if calls and all(use.partial for use in uses):
        return replace(found, doubt=f"`{calls[0]}` suggests that the project does not run the whole suite as it is")
    return found


def _is_repeat(found: Candidate, other: Candidate) -> bool:
    """Whether `other`, which has been chosen, leaves no need for `found`."""
    here, there = found.origin, other.origin
    if found.tool.kind != other.tool.kind:
        return False
    if here.package is not there.package:
        return _overlap_across_packages(found, other)
    if found.tool is UNKNOWN:
        return found.command == other.command or (here.source == there.source and found.command == here.call)
    if found.lack or found.command == here.call:  # its arguments do not matter, or could not be read
        return not found.partial or here.source == there.source
    if here.implied and here.file != there.file:
        return not found.doubt or _takes_in(other, found)
    if found.tool.tests:
        return _repeats_suite(found, other)
    return _takes_in(other, found) or (here.file != there.file and _takes_in(found, other))


def _overlap_across_packages(found: Candidate, other: Candidate) -> bool:
    outer, inner = sorted((found, other), key=lambda each: len(each.origin.package.folder))
    if outer is other and found.tool.kind in _SERVE_NESTED_PACKAGES and _takes_in(outer, inner):
        return True
    return all(files.under(target, inner.origin.package.folder) for target in outer.targets)


def _repeats_suite(found: Candidate, other: Candidate) -> bool:
    if not found.doubt:  # a quick part is worth having beside a whole from which nothing can be selected
        return _takes_in(other, found) and (bool(other.select) or found.operands == other.operands)
    origin = found.origin
    if not found.partial and not (origin.promising and origin.call and not origin.call.startswith("tox")):
        return True  # a variant for CI, for coverage or for another Python
    return _takes_in(other, found) and _manner(found) <= _manner(other)


def _takes_in(whole: Candidate, part: Candidate) -> bool:
    if whole.tool.tests and not whole.partial:
        return True
    if whole.tool.kind == "tsc":  # which is aimed at one config, and not at a folder
        return _tsconfigs(part) <= _tsconfigs(whole)
    return all(target in whole.targets or is_named(target, whole.targets) for target in part.targets)


def _tsconfigs(found: Candidate) -> set[str]:
    return {path if path.endswith(".json") else posixpath.join(path, "tsconfig.json") for path in found.targets}


def _manner(found: Candidate) -> set[str]:
    """What may make a run of the same tests another check, such as one against a live service."""
    return {word for word in (*found.origin.env, *found.options) if not _VERBOSITY.fullmatch(word)}
