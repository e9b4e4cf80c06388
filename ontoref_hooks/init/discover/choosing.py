"""Choosing one candidate for each thing that is checked, and turning it into a check with a name and a command."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import chain, count

from msgspec.structs import replace

from ...base import files
from ...terms import schema
from .model import LAYOUT, FoundCheck, FoundCommand, InPackage
from .project import Package, is_example_path, tsconfig_file
from .scopes import folders_read_by, inputs_of, is_named, matches, patterns_for, scope_of
from .tools import UNITTEST_SCRIPT, UNKNOWN
from .workspaces import FEW_PACKAGES

# These tools find the config of each file that they judge, so one run at the top serves the packages below.
_SERVE_NESTED_PACKAGES = ("ruff", "ruff-format", "black", "prettier", "biome", "rubocop")
_VERBOSITY = re.compile(r"-[qsv]+|--verbose|--quiet")
_PLACEHOLDER = re.compile(r"\{(files|tests)\}")


def choose(candidates: Sequence[FoundCommand], in_terms: Sequence[FoundCommand]) -> list[FoundCommand]:
    """Return the candidates that repeat neither each other nor what is in the terms already.

    Of two that do the same, one that can run wins, then one that may run unasked, and then the earlier.
    """
    written = [candidate for candidate in candidates if not candidate.origin.implied]
    eligible = []
    for candidate in candidates:
        if not candidate.command or all(map(is_example_path, candidate.targets)):
            continue
        if not candidate.origin.implied:
            eligible.append(candidate)
        elif not _is_needless_guess(candidate, written):
            eligible.append(replace(candidate, doubt=_doubt_about_guess(candidate, written) or candidate.doubt))

    chosen: list[FoundCommand] = []
    for candidate in sorted(eligible, key=lambda each: (bool(each.obstacle), bool(each.doubt))):
        if not any(_is_repeat(candidate, other) for other in (*in_terms, *chosen)):
            chosen.append(candidate)
    known = [*in_terms, *chosen]
    return [candidate for candidate in chosen if not any(_runs_as_project(other, candidate) for other in known)]


def _is_needless_guess(guess: FoundCommand, written: Sequence[FoundCommand]) -> bool:
    """Say whether the project's own commands show that it does not run this implied one."""
    package = guess.origin.package
    if guess.origin.name == LAYOUT:
        scripts = [other for other in written if other.tool is UNITTEST_SCRIPT and not other.doubt]
        return any(script.origin.package.owner is package for script in scripts)
    # In a workspace whose packages each run a tool, the config at the top is only the base for theirs.
    users = {other.origin.package for other in written if other.tool.kind == guess.tool.kind}
    return not guess.tool.tests and len(users.intersection(package.subpackages)) > FEW_PACKAGES


def _doubt_about_guess(guess: FoundCommand, written: Sequence[FoundCommand]) -> str:
    """Return the reason not to trust a guessed command, if there is one.

    A suite that the project runs only in its own way may hold tests that are not to be run freely.
    """
    if not guess.tool.tests:
        return ""
    neighbours = [other for other in written if other.origin.package is guess.origin.package]
    if guess.origin.name == LAYOUT:
        for other in neighbours:
            if other.tool is UNKNOWN and other.origin.allows_tests and not other.doubt and not other.obstacle:
                return f"the project runs its tests with `{other.origin.call}`"
    uses = [other for other in neighbours if other.tool.kind == guess.tool.kind]
    calls = [use.origin.call for use in uses if use.origin.call]
    if calls and all(use.partial for use in uses):
        return f"`{calls[0]}` suggests that the project does not run the whole suite as it is"
    return ""


def _is_repeat(candidate: FoundCommand, chosen: FoundCommand) -> bool:
    """Say whether a candidate that has been chosen leaves no need for this one."""
    origin, chosen_origin = candidate.origin, chosen.origin
    if candidate.tool.kind != chosen.tool.kind:
        return False
    if origin.package is not chosen_origin.package:
        return _repeats_across_packages(candidate, chosen)
    if candidate.tool is UNKNOWN:
        calls_the_same_script = origin.source == chosen_origin.source and candidate.command == origin.call
        return candidate.command == chosen.command or calls_the_same_script
    if candidate.obstacle or candidate.command == origin.call:  # its arguments do not matter, or could not be read
        return not candidate.partial or origin.source == chosen_origin.source
    if origin.implied and origin.file != chosen_origin.file:
        return not candidate.doubt or _includes(chosen, candidate)
    if candidate.tool.tests:
        return _repeats_suite(candidate, chosen)
    return _includes(chosen, candidate) or (origin.file != chosen_origin.file and _includes(candidate, chosen))


def _repeats_across_packages(candidate: FoundCommand, chosen: FoundCommand) -> bool:
    outer, inner = sorted((candidate, chosen), key=lambda each: len(each.origin.package.folder))
    if outer is chosen and candidate.tool.kind in _SERVE_NESTED_PACKAGES and _includes(outer, inner):
        return True
    return all(files.under(target, inner.origin.package.folder) for target in outer.targets)


def _repeats_suite(candidate: FoundCommand, chosen: FoundCommand) -> bool:
    if not _includes(chosen, candidate):
        return bool(candidate.doubt) and _is_variant(candidate)
    if not candidate.doubt:
        # A quick part is worth having beside a whole suite from which nothing can be selected.
        return bool(chosen.select) or candidate.operands == chosen.operands
    return _is_variant(candidate) or _settings_of(candidate) <= _settings_of(chosen)


def _is_variant(suite: FoundCommand) -> bool:
    """Say whether this is only the whole suite again: for CI, for coverage or for another Python."""
    origin = suite.origin
    has_own_script = origin.named_like_a_check and origin.call and not origin.call.startswith("tox")
    return not suite.partial and not has_own_script


def _settings_of(suite: FoundCommand) -> set[str]:
    """Return what may make a run of the same tests another check, such as a run against a live service."""
    return {word for word in (*suite.origin.env, *suite.options) if not _VERBOSITY.fullmatch(word)}


def _includes(whole: FoundCommand, part: FoundCommand) -> bool:
    """Say whether the first command looks at every file that the second does."""
    if whole.tool.tests and not whole.partial:
        return True
    if whole.tool.kind == "tsc":  # it is aimed at a config, and not at a folder
        return set(map(tsconfig_file, part.targets)) <= set(map(tsconfig_file, whole.targets))
    return all(target in whole.targets or is_named(target, whole.targets) for target in part.targets)


def _runs_as_project(outer: FoundCommand, inner: FoundCommand) -> bool:
    """Say whether a run of vitest or jest higher up has this one's package among its `projects`."""
    top, package = outer.origin.package, inner.origin.package
    is_same_runner = outer.tool.name == inner.tool.name and outer.tool.name in ("vitest", "jest")
    if not is_same_runner or package not in top.subpackages:
        return False
    if outer.doubt or outer.obstacle or outer.operands or outer.options:
        return False
    if inner.doubt and _settings_of(inner) - _settings_of(outer):  # it may be another check, against a live service
        return False
    return any(matches(package.folder, glob) for glob in _project_globs(top, outer.tool.name))


def _project_globs(package: Package, runner: str) -> list[str]:
    """Return globs for the folders that a runner's config lists as projects, or none if the list excludes any."""
    lists = [package.text(package.first_file(f"{runner}.workspace.*", f"{runner}.projects.*"))]
    config = package.text(package.first_file(f"{runner}.config.*", "vite.config.*", "package.json"))
    lists += re.findall(r"""\b(?:projects|workspace)["']?\s*:\s*\[([^]]*)""", config)
    without_comments = re.sub(r"(?m)(^|\s)//.*", "", "\n".join(lists))
    globs = []
    for entry in re.findall(r"""["'`]([^"'`\n]+)["'`]""", without_comments):
        if entry.startswith("!"):
            return []
        folder = re.sub(r"^<rootDir>/|/[^/]*\.config\.[^/]*$", "", entry)
        globs.append(package.path(folder))
    return globs


def ids_for(candidate: FoundCommand) -> Iterator[str]:
    """Yield possible ids for a check, the plainest first, without end."""
    folder, script = candidate.origin.package.folder, candidate.origin.name
    name = candidate.tool.name or script
    plain = [f"{posixpath.basename(folder)} {name}", f"{folder} {name}", f"{folder} {name} {script}"]
    numbered = (f"{folder} {name} {number}" for number in count(2))
    return map(_as_id, chain(plain, numbered))


def _as_id(text: str) -> str:
    words = dict.fromkeys(re.findall(r"[a-z0-9]+", text.lower()))
    return "-".join(words) or "check"


def as_check(candidate: FoundCommand, id: str) -> FoundCheck:
    tool, package = candidate.tool, candidate.origin.package
    scope = candidate.scope or scope_of(candidate)
    narrowed = candidate.narrowed
    if narrowed == candidate.command:
        narrowed = ""
    narrowed_scope = scope
    if narrowed and not tool.tests:
        narrowed_scope = _named_files(candidate)
    if not narrowed_scope:
        narrowed = ""

    in_package = None
    if package.folder and not _PLACEHOLDER.search(candidate.command):
        in_package = InPackage(
            package.folder,
            _as_id(tool.name or candidate.origin.name),
            run=_shell_command(candidate, candidate.command, from_root=False),
            narrowed_run=_shell_command(candidate, narrowed, from_root=False),
            reads=folders_read_by(candidate),
        )
    lock = tool.language.lock
    if tool.name == "cargo-fmt":  # it builds nothing
        lock = ""
    return FoundCheck(
        id,
        _shell_command(candidate, candidate.command),
        candidate.origin.source,
        scope,
        inputs_of(candidate),
        lock=lock,
        kind=f"{package.folder} {tool.kind}",
        runs_code=tool.tests or tool is UNKNOWN,
        select=candidate.select,
        narrowed_run=_shell_command(candidate, narrowed),
        narrowed_scope=narrowed_scope,
        omitted_steps=candidate.omitted_steps,
        doubt=candidate.doubt,
        in_package=in_package,
    )


def _named_files(linter: FoundCommand) -> tuple[str, ...]:
    """Return patterns for just the files that a linter's whole run would judge."""
    package = linter.origin.package
    paths = package.project.files
    if all(files.under(target, package.folder) for target in linter.targets):
        paths = [package.path(name) for name in package.files]
    hints = [f"{target}/" for target in linter.targets]
    return patterns_for(lambda path: is_named(path, linter.targets), paths, hints, linter.tool.suffixes)


def why_invalid(check: FoundCheck) -> str:
    """Return why the terms would refuse a check's command, as they do one with {files} inside quotes, or ""."""
    validate = schema.contract_keys(".")["run"]
    try:
        for run in filter(None, (check.run, check.narrowed_run)):
            validate(run)
    except ValueError as error:
        return f"its command {error}"
    return ""


def is_shared_folder(folder: str) -> bool:
    """Say whether a folder of programs belongs to the whole repository, and so may go on every command's PATH."""
    return posixpath.isabs(folder) or folder.count("/") == 1


def _shell_command(candidate: FoundCommand, command: str, from_root: bool = True) -> str:
    """Return the command with its variables and its shell, and with a `cd` to its folder if it starts at the root."""
    if not command:
        return ""
    folder = ""
    if from_root:
        folder = candidate.origin.package.folder
    if candidate.origin.bash or (folder and _PLACEHOLDER.search(command)):
        command = _in_bash(command, folder)
    env = [*candidate.origin.env, *_own_path(candidate)]

    steps = []
    if folder.startswith("-"):
        folder = f"./{folder}"
    if folder:
        steps.append(f"cd {shlex.quote(folder)}")
    outside_quotes = re.sub(r""""[^"]*"|'[^']*'""", "", command)
    is_simple_command = not re.search(r"[;&|(!\n#]", outside_quotes)
    if is_simple_command:
        return " && ".join([*steps, " ".join([*env, command])])
    if env:
        steps.append(f"export {' '.join(env)}")
    needs_braces = re.search(r"[;\n#]|\|\|", outside_quotes)  # or a part of it would run even if `cd` failed
    if steps and needs_braces:
        command = f"{{ {command}\n}}"
    return " && ".join([*steps, command])


def _own_path(candidate: FoundCommand) -> list[str]:
    """Return the assignment of PATH for programs that only this package has, if there are any."""
    entries = []
    for folder in dict.fromkeys(candidate.program_folders):
        if not is_shared_folder(folder):
            relative = posixpath.relpath(folder, candidate.origin.package.folder)
            entries.append(f'"$PWD"/{shlex.quote(relative)}')
    if not entries:
        return []
    return [f'PATH={":".join(entries)}:"$PATH"']


def _in_bash(command: str, folder: str) -> str:
    """Wrap a command for bash. A placeholder's names are relative to the root, so in a folder each gets `../`."""
    names = '"$@"'
    if folder:
        way_back = "../" * len(folder.split("/"))
        names = f'"${{@/#/{way_back}}}"'
    wrapped = f"bash -c {shlex.quote(_PLACEHOLDER.sub(names, command))}"
    if placeholder := _PLACEHOLDER.search(command):
        return f"{wrapped} bash {placeholder[0]}"
    return wrapped
