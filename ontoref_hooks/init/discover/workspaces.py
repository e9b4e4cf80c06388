"""One contract for a command that many packages of a workspace run, so that a person can review the terms.

Such a contract is a shell loop over the packages. It goes on after a failure, and prints the output of each package
that failed with that package's name in front, as task runners do.
"""

import math
import posixpath
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count

from msgspec.structs import replace

from .model import FoundCheck, InPackage
from .scopes import whole_folders

FEW_PACKAGES = 3  # up to this many, each keeps a contract of its own
_MAX_BATCHES = 10  # contracts for one command whose packages depend on each other

_PLAIN_FOLDER = re.compile(r"[\w@][\w@./-]*")  # safe without quotes, in the shell and in sed
_LOOP = """\
status=0
for package in \\
{folders}
do
  output=$(exec 2>&1; {step}) && continue
  status=$?
  printf 'exit status %s\\n%s\\n' "$status" "$output" | sed "s|^|[$package] |"
done
exit "$status"
"""
_WHOLE_STEP = 'cd "$package" && {run}'
_NARROWED_STEP = "check_own_files {files}"
_OWN_FILES = """\
check_own_files() {{
  for file do
    shift
    case $file in "./$package"/*) set -- "$@" ".${{file#"./$package"}}" ;; esac
  done
  [ $# -eq 0 ] || {{ cd "$package" && {run}; }}
}}
"""
_LOOP_PARTS = re.compile(
    r'for package in (?P<folders>[^;]*?)\s+do\s.*?cd "\$package" && (?P<run>.*)\) && continue', re.S
)


def share_contracts(checks: Sequence[FoundCheck], taken_ids: Collection[str]) -> list[FoundCheck]:
    """Replace each large group of checks that do the same in their packages by one check, or by a few.

    A suite from which tests are selected stays on its own, because the hook has to start its runner itself.
    """
    ids = {*taken_ids, *(check.id for check in checks)}
    shared = []
    for group in same_command_groups(checks):
        first = group[0]
        if len(group) <= FEW_PACKAGES or (first.select and not first.doubt):
            shared += group
            continue
        for batch in _batches(group):
            check = batch[0]
            if len(batch) > 1:
                check = one_for_all(batch, free_id(f"{_in_package(first).tool}-packages", ids))
            ids.add(check.id)
            shared.append(check)
    return shared


def same_command_groups(checks: Iterable[FoundCheck]) -> list[list[FoundCheck]]:
    """Group the checks by what they run in their packages. One that cannot join a loop is a group of its own."""
    groups = defaultdict(list)
    for check in checks:
        place = check.in_package
        if place and _PLAIN_FOLDER.fullmatch(place.folder) and "\n" not in place.run:
            groups[place.tool, place.run, check.doubt].append(check)
        else:
            groups[check.id, "", ""].append(check)
    return list(groups.values())


def _batches(group: list[FoundCheck]) -> list[list[FoundCheck]]:
    """Split a group of type checks, so that a change makes only the batches with an affected package due.

    A plain linter needs no batches, since it can be given a turn's own files. Nor does a check that is only offered.
    """
    first = group[0]
    if not _in_package(first).reads or first.doubt:
        return [group]
    size = math.ceil(len(group) / _MAX_BATCHES)
    return [group[start : start + size] for start in range(0, len(group), size)]


def one_for_all(checks: Sequence[FoundCheck], id: str) -> FoundCheck:
    """Return one check that runs the common command of these checks in each of their packages."""
    first = checks[0]
    places = [_in_package(check) for check in checks]
    folders = [place.folder for place in places]
    inputs = _with_wildcards(folders, [check.inputs for check in checks])
    merged = FoundCheck(
        id,
        first.path_prefix + _loop(folders, _WHOLE_STEP.format(run=places[0].run)),
        f"{first.source}, and {len(checks) - 1} more",
        scope=_with_wildcards(folders, [check.scope for check in checks]),
        inputs=inputs,
        lock=first.lock,
        runs_code=first.runs_code,
        omitted_steps=first.omitted_steps,
        doubt=first.doubt,
    )
    if places[0].reads:
        scope = whole_folders(folder for place in places for folder in place.reads)
        outside = [path for check in checks for path in check.inputs if posixpath.dirname(path)[1:] not in folders]
        return replace(merged, scope=tuple(scope), inputs=tuple(dict.fromkeys(outside)))
    narrowed = places[0].narrowed_run
    if narrowed and all(place.narrowed_run == narrowed for place in places):
        function = _OWN_FILES.format(run=narrowed.replace("{files}", '"$@"'))
        return replace(
            merged,
            narrowed_run=first.path_prefix + function + _loop(folders, _NARROWED_STEP),
            narrowed_scope=_with_wildcards(folders, [check.narrowed_scope for check in checks]),
        )
    return merged


def commands_in(run: str) -> list[str]:
    """Return the command for each package if this is a loop that `one_for_all` wrote, or else the command itself."""
    loop = _LOOP_PARTS.search(run)
    if loop is None:
        return [run]
    return [f"cd {folder} && {loop['run']}" for folder in loop["folders"].replace("\\", " ").split()]


def free_id(name: str, taken: Collection[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    if name not in taken:
        return name
    return next(f"{name}-{number}" for number in count(2) if f"{name}-{number}" not in taken)


def _in_package(check: FoundCheck) -> InPackage:
    assert check.in_package, "only checks in packages are grouped"
    return check.in_package


def _loop(folders: list[str], step: str) -> str:
    lines = textwrap.wrap(" ".join(folders), width=110, break_long_words=False, break_on_hyphens=False)
    return _LOOP.format(folders=" \\\n".join(f"  {line}" for line in lines), step=step)


def _with_wildcards(folders: list[str], pattern_lists: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Join the packages' patterns, and write `/packages/*/x` where siblings have `/packages/a/x`.

    That can only widen a scope. Where a pattern excludes files, their order matters, and all stay as they are.
    """
    as_written = [pattern for patterns in pattern_lists for pattern in patterns]
    if any(pattern.startswith("!") for pattern in as_written):
        return tuple(as_written)
    parents = Counter(map(posixpath.dirname, folders))
    joined = []
    for folder, patterns in zip(folders, pattern_lists, strict=True):
        parent = posixpath.dirname(folder)
        for pattern in patterns:
            if parents[parent] > 1 and pattern.startswith(f"/{folder}/"):
                pattern = posixpath.join("/", parent, "*", pattern.removeprefix(f"/{folder}/"))
            joined.append(pattern)
    return tuple(dict.fromkeys(joined))
