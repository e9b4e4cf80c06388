"""The commands that pre-commit and lefthook run from the project itself.

The project runs these at each commit, so one is taken for a check unless its name says that it changes files.
"""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from .project import Package, Table, dig, strings
from .scopes import covering
from .steps import Origin, Outcome, Refusal, Step, promises_a_change
from .tools import UNKNOWN
from .vetting import vet_line

FILES = "{files}"
_STAGES = {"commit", "push", "pre-commit", "pre-push"}
_NEEDS_NO_SETUP = ("system", "script", "unsupported", "unsupported_script")
_SUFFIXES = {"python": "py", "javascript": "js mjs cjs", "rust": "rs", "shell": "sh bash", "markdown": "md"}
_SUFFIXES |= {"yaml": "yaml yml", "ruby": "rb", "c++": "cc cpp hpp", "bash": "sh bash"}
_EVERY_TYPE = {"file", "text", "non-executable"}


def pre_commit_hooks(root: Package) -> Iterator[list[Outcome]]:
    if not (file := root.first(".pre-commit-config.yaml", ".pre-commit-config.yml")):
        return
    config = root.data(file)
    repos = _tables(root, file, config, "repos")
    for repo in repos:
        for hook in _tables(root, file, repo, "hooks") if repo.get("repo") == "local" else ():
            if _STAGES & set(strings(hook.get("stages") or config.get("default_stages") or "commit")):
                yield _pre_commit_hook(hook, config, Origin(root, file, str(hook.get("id", "hook"))))
    if any(repo.get("repo") not in (None, "local", "meta") for repo in repos):
        why = "they are downloaded, and many rewrite files; leave them to pre-commit"
        yield [Refusal(Origin(root, file, "hooks from other repositories"), why)]


def lefthook_jobs(root: Package) -> Iterator[list[Outcome]]:
    if file := root.first("lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook.toml"):
        config = root.data(file)
        for stage in ("pre-commit", "pre-push"):
            for job in _jobs(root, file, root.expect(file, stage, config.get(stage), dict), {}):
                yield _lefthook_job(job, Origin(root, file, str(job.get("name", stage))))


def _pre_commit_hook(hook: Table, config: Table, origin: Origin) -> list[Outcome]:
    def is_wanted(path: str) -> bool:
        return (
            all(re.search(str(each.get("files") or ""), path) for each in (config, hook))
            and not any(re.search(str(each.get("exclude") or "^$"), path) for each in (config, hook))
            and all(_has_type(path, kind) for kind in strings(hook.get("types")))
            and any(_has_type(path, kind) for kind in strings(hook.get("types_or") or "file"))
            and not any(_has_type(path, kind) for kind in strings(hook.get("exclude_types")))
        )

    language = hook.get("language", "system")
    if language in ("pygrep", "fail", "docker", "docker_image"):
        return [Refusal(origin, f"only pre-commit can run a {language} hook; leave it to pre-commit")]
    entry = origin.package.expect(origin.file, "entry", hook.get("entry"), str).strip()
    args = origin.package.expect(origin.file, "args", hook.get("args"), list)
    line = " ".join([entry, shlex.join(map(str, args)), FILES if hook.get("pass_filenames", True) else ""])
    if str(language).endswith("script") and "/" not in entry.partition(" ")[0]:
        line = f"./{line}"
    vouched = language in _NEEDS_NO_SETUP and not promises_a_change(origin.name)
    narrowed = bool({"files", "types", "types_or"} & set(hook))
    try:
        return _scoped(line, replace(origin, vouched=vouched), is_wanted, narrowed) if entry else []
    except re.error as error:
        return [Refusal(origin, f"its `files` or `exclude` is no regular expression ({error}); mend it")]


def _jobs(root: Package, file: str, group: Table, inherited: Table, depth: int = 0) -> Iterator[Table]:
    commands = root.expect(file, "commands", group.get("commands"), dict)
    named = [{"name": name, **job} for name, job in commands.items() if isinstance(job, dict)]
    for job in (*named, *_tables(root, file, group, "jobs")):
        if (inner := dig(job, "group")) and depth < 4:
            yield from _jobs(root, file, inner, inherited | job, depth + 1)
        elif isinstance(job.get("run"), str) and job.get("skip") is not True:
            yield inherited | job


def _lefthook_job(job: Table, origin: Origin) -> list[Outcome]:
    folder = str(job.get("root") or ".")

    def is_wanted(path: str) -> bool:
        return (
            (folder == "." or path.startswith(f"{origin.package.path(folder)}/"))
            and any(_matches(path, glob) for glob in strings(job.get("glob") or "*"))
            and not any(_matches(path, glob) for glob in strings(job.get("exclude")))
        )

    line = re.sub(r"""(["']?)\{(staged_|push_|all_)?files\}\1""", FILES, job["run"])
    vouched = not promises_a_change(origin.name) and not job.get("stage_fixed")
    env = tuple(f"{name}={shlex.quote(str(value))}" for name, value in (dig(job, "env") or {}).items())
    origin = replace(origin, vouched=vouched, env=env)
    return _scoped(
        line, replace(origin, package=origin.package.enter(folder) or origin.package), is_wanted, "glob" in job
    )


def _scoped(line: str, origin: Origin, is_wanted: Callable[[str], bool], narrowed: bool) -> list[Outcome]:
    files = origin.package.project.files
    scope = covering(set(filter(is_wanted, files)), files)
    if not scope:
        return []

    def placed(step: Step) -> Step:
        takes_files = FILES in step.command
        if takes_files and step.origin.package.folder:
            # The names that stand for {files} are relative to the root.
            step = replace(step, command=step.command.replace(FILES, "."))
        return replace(step, scope=scope) if narrowed or (takes_files and step.tool is UNKNOWN) else step

    return [placed(outcome) if isinstance(outcome, Step) else outcome for outcome in vet_line(line, origin)]


def _tables(root: Package, file: str, parent: Table, key: str) -> list[Table]:
    return [root.expect(file, key, item, dict) for item in root.expect(file, key, parent.get(key), list)]


def _has_type(path: str, kind: str) -> bool:
    return kind in _EVERY_TYPE or path.rpartition(".")[2] in _SUFFIXES.get(kind, kind).split()


def _matches(path: str, glob: str) -> bool:
    if braces := re.search(r"\{([^{}]*)\}", glob):
        return any(_matches(path, glob.replace(braces[0], option, 1)) for option in braces[1].split(","))
    return fnmatchcase(path, glob)
