"""The commands that a project runs automatically: in GitHub Actions, GitLab CI, tox, pre-commit and lefthook."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from .candidates import is_named_like_a_check, read_lines
from .model import UNRESOLVED, FoundCommand, Origin
from .project import Package, Table, as_list, is_example_path, strings, table_at
from .scopes import matches, patterns_for
from .scripts import join_continued_lines

_GITHUB_ACTIONS = {
    "astral-sh/ruff-action": "ruff check",
    "psf/black": "black .",
    "golangci/golangci-lint-action": "golangci-lint run",
}
_TOX_VALUES = {"envpython": "python", "env_python": "python", "toxinidir": ".", "tox_root": ".", "/": "/"}
# A command of tox may start with the factors that it is for, and with a dash if it may fail.
_TOX_LINE_PREFIX = re.compile(r"^([\w,!{}.-]+:\s+)?-?\s*")

_FILES = "{files}"
_PRE_COMMIT_STAGES = {"commit", "push", "pre-commit", "pre-push"}
_SUFFIXES_OF_TYPE = {
    "python": "py",
    "javascript": "js mjs cjs",
    "rust": "rs",
    "shell": "sh bash",
    "bash": "sh bash",
    "markdown": "md",
    "yaml": "yaml yml",
    "ruby": "rb",
    "c++": "cc cpp hpp",
}
_TYPES_OF_EVERY_FILE = {"file", "text", "non-executable"}
_DEEPEST_GROUP = 4


def github_steps(root: Package) -> Iterator[FoundCommand]:
    for file in root.files:
        if not re.fullmatch(r"\.github/workflows/[^/]+\.ya?ml", file):
            continue
        workflow = root.data(file)
        for name, job in _jobs(root.expect(file, "jobs", workflow.get("jobs"), dict)):
            defaults = table_at(workflow, "defaults", "run") | table_at(job, "defaults", "run")
            variables = table_at(workflow, "env") | table_at(job, "env")
            in_job = Origin(root, file, name, bash=True, in_ci=True, has_services=bool(job.get("services")))
            for step in root.tables(file, job, "steps"):
                yield from _github_step(in_job, variables, defaults | step)


def _github_step(in_job: Origin, job_variables: Table, step: Table) -> list[FoundCommand]:
    package = in_job.package.enter(str(step.get("working-directory", ".")))
    if package is None or not re.match(r"(ba)?sh\b", str(step.get("shell", "bash"))):
        return []
    action_command = ""
    if "with" not in step:
        action_command = _GITHUB_ACTIONS.get(str(step.get("uses")).partition("@")[0], "")
    text = re.sub(r"\$\{\{.*?\}\}", UNRESOLVED, str(step.get("run", action_command)))
    step_variables = table_at(step, "env")
    origin = replace(
        in_job,
        package=package,
        env=_assignments(step_variables),
        job_env=_assignments({name: value for name, value in job_variables.items() if name not in step_variables}),
        named_like_a_check=is_named_like_a_check(str(step.get("name", ""))),
    )
    return read_lines([text], origin)


def gitlab_jobs(root: Package) -> Iterator[FoundCommand]:
    file = root.first_file(".gitlab-ci.yml")
    config = root.data(file)
    shared_variables = table_at(config, "variables")
    shared_services = config.get("services") or table_at(config, "default").get("services")
    for name, job in _jobs(config):
        lines = []
        for item in as_list(job.get("script")):
            lines += strings(item)
        variables = table_at(job, "variables")
        origin = Origin(
            root,
            file,
            name,
            env=_assignments(variables),
            bash=True,
            named_like_a_check=is_named_like_a_check(name),
            in_ci=True,
            job_env=_assignments(shared_variables | variables),
            has_services=bool(job.get("services", shared_services)),
        )
        yield from read_lines(["\n".join(lines)], origin)


def tox_commands(package: Package) -> Iterator[FoundCommand]:
    for file, name, environment in _tox_environments(package):
        changedir = environment.get("changedir", environment.get("change_dir", "."))
        folder = package.enter(_fill_tox_values(str(changedir)))
        if folder is None:
            continue
        call = ""
        if name and folder is package:
            call = f"tox -e {shlex.quote(name)}"
        origin = Origin(
            folder, package.path(file), name, call, named_like_a_check=is_named_like_a_check(name), in_ci=True
        )
        lines = _tox_lines(environment.get("commands"))
        yield from read_lines([_fill_tox_values(line) for line in lines], origin)


def _tox_environments(package: Package) -> Iterator[tuple[str, str, Table]]:
    """Yield the file, the name and the settings of each environment. The default one has the name ""."""
    for section, environment in _jobs(package.data(package.first_file("tox.ini"))):
        kind, _, name = section.partition(":")
        if kind == "testenv" and not is_example_path(name):
            yield "tox.ini", name, environment
    for file, keys in (("tox.toml", ()), ("pyproject.toml", ("tool", "tox"))):
        config = table_at(package.data(package.first_file(file)), *keys)
        for name, environment in _jobs({"": config.get("env_run_base"), **table_at(config, "env")}):
            yield file, name, environment


def _tox_lines(commands: object) -> list[str]:
    if isinstance(commands, list):
        return [shlex.join(strings(command)) for command in commands]
    if isinstance(commands, str):
        return [_TOX_LINE_PREFIX.sub("", line) for line in join_continued_lines(commands).splitlines()]
    return []


def _fill_tox_values(text: str) -> str:
    def value(substitution: re.Match[str]) -> str:
        name, _, default = substitution[1].partition(":")
        if name == "posargs":
            return default
        return _TOX_VALUES.get(name, UNRESOLVED)

    text = re.sub(r"\{env_?bin_?dir\}/|'\{posargs\}'", "", text)
    return re.sub(r"\{([^{}]*)\}", value, text)


def _jobs(table: Table) -> list[tuple[str, Table]]:
    """Return the named tables in a table, except those for benchmarks and examples."""
    jobs = [(str(name), job) for name, job in table.items() if isinstance(job, dict)]
    return [(name, job) for name, job in jobs if not is_example_path(name)]


def _assignments(variables: Table) -> tuple[str, ...]:
    """Return shell assignments for the variables whose value is spelled out. The others may be secrets."""
    assignments = []
    for name, value in variables.items():
        if str(name).isidentifier() and "$" not in str(value):
            assignments.append(f"{name}={shlex.quote(str(value))}")
    return tuple(assignments)


def pre_commit_hooks(root: Package) -> Iterator[FoundCommand]:
    """Yield the candidates from local hooks. The tools of the other hooks are installed where only pre-commit looks."""
    file = root.first_file(".pre-commit-config.yaml", ".pre-commit-config.yml")
    config = root.data(file)
    for repo in root.tables(file, config, "repos"):
        if repo.get("repo") != "local":
            continue
        for hook in root.tables(file, repo, "hooks"):
            stages = strings(hook.get("stages") or config.get("default_stages") or "commit")
            runs_a_command = hook.get("language") not in ("pygrep", "fail", "docker", "docker_image")
            if _PRE_COMMIT_STAGES.isdisjoint(stages) or not runs_a_command:
                continue
            try:
                yield from _pre_commit_hook(root, file, hook, config)
            except re.error as error:
                root.note_unreadable(file, f"a `files` or `exclude` is no regular expression ({error})")


def _pre_commit_hook(root: Package, file: str, hook: Table, config: Table) -> Iterator[FoundCommand]:
    included = [str(table["files"]) for table in (config, hook) if table.get("files")]
    excluded = [str(table["exclude"]) for table in (config, hook) if table.get("exclude")]
    required_types = strings(hook.get("types"))
    allowed_types = strings(hook.get("types_or"))
    excluded_types = strings(hook.get("exclude_types"))

    def is_wanted(path: str) -> bool:
        return (
            all(re.search(regex, path) for regex in included)
            and not any(re.search(regex, path) for regex in excluded)
            and all(_has_type(path, name) for name in required_types)
            and any(_has_type(path, name) for name in allowed_types or ["file"])
            and not any(_has_type(path, name) for name in excluded_types)
        )

    entry = root.expect(file, "entry", hook.get("entry"), str).strip()
    args = shlex.join(map(str, root.expect(file, "args", hook.get("args"), list)))
    line = f"{entry} {args}".strip()
    if entry and hook.get("pass_filenames", True):
        line += f" {_FILES}"
    if str(hook.get("language")).endswith("script") and "/" not in entry.partition(" ")[0]:
        line = f"./{line}"
    suffixes = [_SUFFIXES_OF_TYPE.get(name, name) for name in (*required_types, *allowed_types, *excluded_types)]
    origin = Origin(root, file, str(hook.get("id", "hook")), named_like_a_check=True)
    return _read_hook(line, origin, is_wanted, hints=[*included, *excluded, *suffixes])


def _has_type(path: str, type_name: str) -> bool:
    suffix = path.rpartition(".")[2]
    return type_name in _TYPES_OF_EVERY_FILE or suffix in _SUFFIXES_OF_TYPE.get(type_name, type_name).split()


def lefthook_jobs(root: Package) -> Iterator[FoundCommand]:
    file = root.first_file("lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook.toml")
    for stage in ("pre-commit", "pre-push"):
        group = root.expect(file, stage, root.data(file).get(stage), dict)
        for job in _lefthook_group(root, file, group, {"name": stage, "exclude": group.get("exclude")}):
            yield from _lefthook_job(root, file, job)


def _lefthook_group(root: Package, file: str, group: Table, inherited: Table, depth: int = 0) -> Iterator[Table]:
    """Yield the jobs of a group and of the groups in it, each with the settings that it inherits."""
    commands = root.expect(file, "commands", group.get("commands"), dict)
    named = [{"name": name, **job} for name, job in commands.items() if isinstance(job, dict)]
    for job in (*named, *root.tables(file, group, "jobs")):
        settings = inherited | job
        settings["exclude"] = strings(inherited.get("exclude")) + strings(job.get("exclude"))
        inner_group = table_at(job, "group")
        if inner_group and depth < _DEEPEST_GROUP:
            yield from _lefthook_group(root, file, inner_group, settings, depth + 1)
        elif isinstance(job.get("run"), str) and job.get("skip") is not True:
            yield settings


def _lefthook_job(root: Package, file: str, job: Table) -> Iterator[FoundCommand]:
    package = root.enter(str(job.get("root") or ".")) or root
    prefix = posixpath.join(package.folder, "")
    globs = strings(job.get("glob"))

    def is_wanted(path: str) -> bool:
        return (
            path.startswith(prefix)
            and any(matches(path, glob) for glob in globs or ["*"])
            and not any(_lefthook_excludes(path, pattern) for pattern in job["exclude"])
        )

    line = re.sub(r"""(["']?)\{(staged_|push_|all_)?files\}\1""", _FILES, job["run"])
    env = _assignments(table_at(job, "env"))
    origin = Origin(package, file, str(job["name"]), env=env, named_like_a_check=not job.get("stage_fixed"))
    return _read_hook(line, origin, is_wanted, hints=[*globs, *job["exclude"], prefix])


def _lefthook_excludes(path: str, pattern: str) -> bool:
    """Match a glob, or a regex, which lefthook took before its version 2."""
    looks_like_a_regex = re.search(r"[$^|\\]", pattern)
    try:
        return matches(path, pattern) or bool(looks_like_a_regex and re.search(pattern, path))
    except re.error:
        return False


def _read_hook(line: str, origin: Origin, is_wanted: Callable[[str], bool], hints: list[str]) -> Iterator[FoundCommand]:
    """Yield the candidates in a git hook's command, with the hook's filter of files as their scope."""
    files = origin.package.project.files
    if not any(map(is_wanted, files)):
        return
    for candidate in read_lines([line], origin):
        if _FILES not in candidate.command:
            yield candidate  # it reads what it likes, so the filter does not bound its scope
        elif scope := patterns_for(is_wanted, files, hints, candidate.tool.suffixes):
            yield replace(candidate, scope=scope)
