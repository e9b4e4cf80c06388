"""From all the candidates, to one check for each thing that is checked."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ....base import files
from .model import LAYOUT, Candidate, Check, Found, Skipped
from .project import is_showpiece
from .scopes import covering, inputs_of, is_named, scope_of, suffixes_of
from .tools import UNKNOWN

_SAME_JOB = {"unittest": "pytest", "django-test": "pytest", "cargo-check": "clippy", "vue-tsc": "tsc"}
_SAME_JOB |= {"biome-lint": "biome", "pest": "phpunit", "artisan-test": "phpunit", "rails-test": "rake-test"}
_SERVE_NESTED_PACKAGES = ("ruff", "ruff-format", "black", "prettier", "biome", "rubocop")
_PLACEHOLDER = re.compile(r"\{(files|tests)\}")


def choose(candidates: Sequence[Candidate], present: Sequence[Candidate], ids: Collection[str]) -> Found:
    """The earlier candidate wins. Those that are `present`, and their `ids`, are in the terms already."""
    candidates = [_in_context(found, candidates) for found in candidates if not _is_for_show(found)]
    chosen = list(present)
    checks: dict[str, Check] = {}
    skipped: list[Skipped] = []
    for found in sorted(candidates, key=lambda found: (bool(found.lack), bool(found.doubt))):
        if not found.command or any(_is_repeat(found, other) for other in chosen):
            continue
        if not (scope := found.scope or scope_of(found)):
            continue
        chosen.append(found)
        if not found.lack:
            check = as_check(found, _id(found, [*ids, *checks]), scope)
            checks[check.id] = check
        elif found.tool is not UNKNOWN or not found.doubt:
            skipped.append(Skipped(f"{found.tool.name or found.origin.name} ({found.origin.source})", found.lack))
    path = [home for found in chosen if not found.lack for home in found.homes if _is_shared(home)]
    sure, offers = ([check for check in checks.values() if bool(check.doubt) == doubted] for doubted in (False, True))
    return Found(sure, offers, skipped, list(dict.fromkeys(path)))


def _is_for_show(found: Candidate) -> bool:
    return all(map(is_showpiece, found.operands or [found.origin.package.folder]))


def _in_context(found: Candidate, others: Sequence[Candidate]) -> Candidate:
    """A suite that the project runs only in parts, or with variables, may hold tests that are not to be run freely."""
    if not found.origin.implied or not found.tool.tests:
        return found
    here = [other for other in others if other.origin.package is found.origin.package and not other.origin.implied]
    own = [each for each in here if each.tool is UNKNOWN and each.origin.runs_tests and not (each.doubt or each.lack)]
    if own and found.origin.name == LAYOUT:
        return replace(found, doubt=f"the project runs its tests with `{own[0].origin.call}`")
    uses = [other for other in here if _job(other) == _job(found)]
    calls = [use.origin.call for use in uses if use.origin.call]
    if calls and all(use.special for use in uses):
        return replace(found, doubt=f"`{calls[0]}` suggests that the project does not run the whole suite as it is")
    return found


def _job(found: Candidate) -> str:
    return _SAME_JOB.get(found.tool.name, found.tool.name)


def _is_repeat(found: Candidate, other: Candidate) -> bool:
    """Whether `other`, which has been chosen, leaves no need for `found`."""
    here, there = found.origin, other.origin
    if _job(found) != _job(other):
        return False
    if found.tool is UNKNOWN:
        is_same_script = here.source == there.source and here.call in (found.command, other.command)
        return here.package is there.package and (found.command == other.command or is_same_script)
    if here.package is not there.package:
        outer, inner = sorted((found, other), key=lambda each: len(each.origin.package.folder))
        folder = inner.origin.package.folder
        if _job(found) in _SERVE_NESTED_PACKAGES and outer is other and _takes_in(outer, inner):
            return True
        return bool(outer.operands) and all(files.under(operand, folder) for operand in outer.operands)
    if found.lack or found.command == here.call:  # its arguments are not known, or do not matter
        return not found.special or here.source == there.source
    if here.implied and here.file != there.file:
        return not found.doubt or _takes_in(other, found)
    if not found.tool.tests:
        return _takes_in(other, found) or (here.file != there.file and _takes_in(found, other))
    if found.doubt:  # the variants of a suite for CI, for coverage or for watching are no further checks
        is_variant = not (found.special or (here.promising and here.call and not here.call.startswith("tox")))
        return is_variant or (_takes_in(other, found) and _manner(found) <= _manner(other))
    # A quick part is worth having beside a whole from which nothing can be selected.
    return _takes_in(other, found) and (bool(_select_of(other)) or found.operands == other.operands)


def _takes_in(whole: Candidate, part: Candidate) -> bool:
    def aims(found: Candidate) -> Sequence[str]:
        package = found.origin.package
        if _job(found) == "tsc":
            return [
                path if path.endswith(".json") else posixpath.join(path, "tsconfig.json")
                for path in found.operands or [package.folder]
            ]
        return found.operands or [package.folder]

    is_whole_suite = whole.tool.tests and not whole.special and whole.origin.package is part.origin.package
    return is_whole_suite or all(path in aims(whole) or is_named(path, aims(whole)) for path in aims(part))


def _manner(found: Candidate) -> set[str]:
    """What may make a run of the same tests another check, such as one against a live service."""
    return {
        word for word in (*found.origin.env, *found.options) if not re.fullmatch(r"-[qsv]+|--verbose|--quiet", word)
    }


def _select_of(found: Candidate) -> str:
    can_attach = found.narrowed if found.tool.select == "name" else "{files}" not in found.command
    return found.tool.select if can_attach else ""


def as_check(found: Candidate, id: str, scope: tuple[str, ...]) -> Check:
    tool, narrowed = found.tool, found.narrowed if found.narrowed != found.command else ""
    narrowed_scope = scope
    if narrowed and not tool.tests:
        operands = found.operands or [found.origin.package.folder]
        paths, hints = found.origin.package.project.files, [f"{operand}/" for operand in operands]
        narrowed_scope = covering(lambda path: is_named(path, operands), paths, hints, suffixes_of(tool))
    return Check(
        id,
        _run(found, found.command),
        found.origin.source,
        scope,
        inputs_of(found),
        lock="" if tool.name == "cargo-fmt" else tool.language.lock,
        job=f"{found.origin.package.folder} {_job(found)}",
        runs_code=tool.tests or tool is UNKNOWN,
        select=_select_of(found),
        narrowed_run=_run(found, narrowed) if narrowed and narrowed_scope else "",
        narrowed_scope=narrowed_scope,
        without=found.without,
        doubt=found.doubt,
    )


def _id(found: Candidate, taken: Collection[str]) -> str:
    folder, script = found.origin.package.folder, found.origin.name
    name = found.tool.name or script
    choices = [(posixpath.basename(folder), name), (folder, name), (folder, name, script)]
    choices += [(folder, name, str(number)) for number in range(2, len(taken) + 3)]
    slugs = ("-".join(dict.fromkeys(re.findall(r"[a-z0-9]+", " ".join(parts).lower()))) for parts in choices)
    return next(slug for slug in slugs if slug and slug not in taken)


def _run(found: Candidate, command: str) -> str:
    """The command as `sh` must be given it in the root."""
    folder, env = found.origin.package.folder, list(found.origin.env)
    own = [shlex.quote(posixpath.relpath(home, folder)) for home in dict.fromkeys(found.homes) if not _is_shared(home)]
    env += ["PATH=" + "".join(f'"$PWD"/{home}:' for home in own) + '"$PATH"'] if own else []
    placeholder = _PLACEHOLDER.search(command)
    if found.origin.bash or (placeholder and folder):
        # The names that stand for a placeholder are relative to the root.
        names = '"${@/#/' + "../" * len(folder.split("/")) + '}"' if folder else '"$@"'
        command = f"bash -c {shlex.quote(_PLACEHOLDER.sub(names, command))}" + (
            f" bash {placeholder[0]}" if placeholder else ""
        )
    steps = [f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)}"] if folder else []
    if command.startswith("bash -c") or not re.search(r"[;&|(!\n#]|^(for|if|while)\b", re.sub(r"'[^']*'", "", command)):
        return " && ".join([*steps, " ".join([*env, command])])
    steps += [f"export {' '.join(env)}"] if env else []
    return " && ".join([*steps, f"{{ {command}\n}}" if steps and re.search(r"[;\n#]|\|\|", command) else command])


def _is_shared(home: str) -> bool:
    """Whether a folder of programs is the root's, and so may go on every command's PATH."""
    return posixpath.isabs(home) or home.count("/") == 1
