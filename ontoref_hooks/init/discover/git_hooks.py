"""The commands that pre-commit and lefthook run from the project itself, for the files that they give them."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from .ci import variables
from .model import Candidate, Origin
from .project import Package, Table, dig, strings
from .rule import read_lines
from .scopes import covering, matches, suffixes_of

_FILES = "{files}"
_STAGES = {"commit", "push", "pre-commit", "pre-push"}
_SUFFIXES = {"python": "py", "javascript": "js mjs cjs", "rust": "rs", "shell": "sh bash", "markdown": "md"}
_SUFFIXES |= {"yaml": "yaml yml", "ruby": "rb", "c++": "cc cpp hpp", "bash": "sh bash"}
_EVERY_TYPE = {"file", "text", "non-executable"}


def pre_commit_hooks(root: Package) -> Iterator[Candidate]:
    file = root.first(".pre-commit-config.yaml", ".pre-commit-config.yml")
    config = root.data(file)
    for repo in root.tables(file, config, "repos"):
        for hook in root.tables(file, repo, "hooks") if repo.get("repo") == "local" else ():
            stages = strings(hook.get("stages") or config.get("default_stages") or "commit")
            if _STAGES & set(stages) and hook.get("language") not in ("pygrep", "fail", "docker", "docker_image"):
                try:
                    yield from _pre_commit_hook(root, file, hook, config)
                except re.error as error:
                    root.complain(file, f"a `files` or `exclude` is no regular expression ({error})")


def lefthook_jobs(root: Package) -> Iterator[Candidate]:
    file = root.first("lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook.toml")
    for stage in ("pre-commit", "pre-push"):
        group = root.expect(file, stage, root.data(file).get(stage), dict)
        for job in _jobs(root, file, group, {"name": stage, "exclude": group.get("exclude")}):
            yield from _lefthook_job(root, file, job)


def _pre_commit_hook(root: Package, file: str, hook: Table, config: Table) -> Iterator[Candidate]:
    wanted, unwanted = ([str(each[key]) for each in (config, hook) if each.get(key)] for key in ("files", "exclude"))
    every, some, none = (strings(hook.get(key)) for key in ("types", "types_or", "exclude_types"))

    def is_wanted(path: str) -> bool:
        return (
            all(re.search(regex, path) for regex in wanted)
            and not any(re.search(regex, path) for regex in unwanted)
            and all(_has_type(path, kind) for kind in every)
            and any(_has_type(path, kind) for kind in some or ["file"])
            and not any(_has_type(path, kind) for kind in none)
        )

    entry = root.expect(file, "entry", hook.get("entry"), str).strip()
    args = shlex.join(map(str, root.expect(file, "args", hook.get("args"), list)))
    line = " ".join(filter(None, [entry, args, _FILES if entry and hook.get("pass_filenames", True) else ""]))
    if str(hook.get("language")).endswith("script") and "/" not in entry.partition(" ")[0]:
        line = f"./{line}"
    hints = [*wanted, *unwanted, *(_SUFFIXES.get(kind, kind) for kind in (*every, *some, *none))]
    return _scoped(line, Origin(root, file, str(hook.get("id", "hook")), promising=True), is_wanted, hints)


def _jobs(root: Package, file: str, group: Table, inherited: Table, depth: int = 0) -> Iterator[Table]:
    commands = root.expect(file, "commands", group.get("commands"), dict)
    named = [{"name": name, **job} for name, job in commands.items() if isinstance(job, dict)]
    for job in (*named, *root.tables(file, group, "jobs")):
        excluded = {"exclude": strings(inherited.get("exclude")) + strings(job.get("exclude"))}
        if (inner := dig(job, "group")) and depth < 4:
            yield from _jobs(root, file, inner, inherited | job | excluded, depth + 1)
        elif isinstance(job.get("run"), str) and job.get("skip") is not True:
            yield inherited | job | excluded


def _lefthook_job(root: Package, file: str, job: Table) -> Iterator[Candidate]:
    package, globs = root.enter(str(job.get("root") or ".")) or root, strings(job.get("glob"))

    def is_wanted(path: str) -> bool:
        return (
            path.startswith(posixpath.join(package.folder, ""))
            and any(matches(path, glob) for glob in globs or ["*"])
            and not any(_excludes(path, pattern) for pattern in job["exclude"])
        )

    line = re.sub(r"""(["']?)\{(staged_|push_|all_)?files\}\1""", _FILES, job["run"])
    origin = Origin(
        package, file, str(job["name"]), env=variables(dig(job, "env")), promising=not job.get("stage_fixed")
    )
    return _scoped(
        line, origin, is_wanted, [*globs, *job["exclude"], *([f"{package.folder}/"] if package.folder else [])]
    )


def _excludes(path: str, pattern: str) -> bool:
    """Before its version 2, lefthook took a regex here too."""
    try:
        return matches(path, pattern) or bool(re.search(r"[$^|\\]", pattern) and re.search(pattern, path))
    except re.error:
        return False


def _scoped(line: str, origin: Origin, is_wanted: Callable[[str], bool], hints: list[str]) -> Iterator[Candidate]:
    """A command that is given no files reads what it likes, so the hook's filter is no bound on its scope."""
    files = origin.package.project.files
    for found in read_lines([line], origin) if any(map(is_wanted, files)) else ():
        if _FILES not in found.command:
            yield found
        elif scope := covering(is_wanted, files, hints, suffixes_of(found.tool)):
            yield replace(found, scope=scope)


def _has_type(path: str, kind: str) -> bool:
    return kind in _EVERY_TYPE or path.rpartition(".")[2] in _SUFFIXES.get(kind, kind).split()
