"""The commands that GitHub Actions, GitLab CI and tox run."""

import re
import shlex
from collections.abc import Iterator

from .model import UNRESOLVED, Candidate, Origin
from .project import Package, Table, dig, is_showpiece, strings
from .rule import promises_a_check, read_lines

_ACTIONS = {
    "astral-sh/ruff-action": "ruff check",
    "psf/black": "black .",
    "golangci/golangci-lint-action": "golangci-lint run",
}
_TOX_VALUES = {
    "envpython": "python",
    "env_python": "python",
    "toxinidir": ".",
    "tox_root": ".",
    "/": "/",
    "posargs": "",
}


def github_steps(root: Package) -> Iterator[Candidate]:
    for file in (name for name in root.files if re.fullmatch(r"\.github/workflows/[^/]+\.ya?ml", name)):
        workflow = root.data(file)
        for name, job in _jobs(root.expect(file, "jobs", workflow.get("jobs"), dict)):
            defaults = (dig(workflow, "defaults", "run") or {}) | (dig(job, "defaults", "run") or {})
            for step in (defaults | step for step in root.tables(file, job, "steps")):
                action = "" if "with" in step else _ACTIONS.get(str(step.get("uses")).partition("@")[0], "")
                text = re.sub(r"\$\{\{.*?\}\}", UNRESOLVED, str(step.get("run", action)))
                package = root.enter(str(step.get("working-directory", ".")))
                if package and re.match(r"(ba)?sh\b", str(step.get("shell", "bash"))):
                    promising = promises_a_check(str(step.get("name", "")))
                    env = variables(dig(step, "env"))
                    yield from read_lines([text], Origin(package, file, name, env=env, bash=True, promising=promising))


def gitlab_jobs(root: Package) -> Iterator[Candidate]:
    file = root.first(".gitlab-ci.yml")
    for name, job in _jobs(root.data(file)):
        script = job.get("script")
        lines = [line for item in (script if isinstance(script, list) else [script]) for line in strings(item)]
        env = variables(dig(job, "variables"))
        origin = Origin(root, file, name, env=env, bash=True, promising=promises_a_check(name))
        yield from read_lines(["\n".join(lines)], origin)


def tox_commands(package: Package) -> Iterator[Candidate]:
    for file, name, table in _tox_environments(package):
        commands = table.get("commands")
        if isinstance(commands, list):
            lines = [shlex.join(strings(command)) for command in commands]
        else:  # a line may start with the factors that it is for, or with a dash if it may fail
            text = re.sub(r"\\\n\s*", " ", commands if isinstance(commands, str) else "")
            lines = [re.sub(r"^([\w,!{}.-]+:\s+)?-?\s*", "", line) for line in text.splitlines()]
        if folder := package.enter(_tox_text(str(table.get("changedir", table.get("change_dir", "."))))):
            call = f"tox -e {shlex.quote(name)}" if name and folder is package else ""
            origin = Origin(folder, package.path(file), name, call, promising=promises_a_check(name))
            yield from read_lines([_tox_text(line) for line in lines], origin)


def variables(table: Table | None) -> tuple[str, ...]:
    """The assignments of those whose value is spelled out. The others may be secrets."""
    plain = {name: value for name, value in (table or {}).items() if str(name).isidentifier() and "$" not in str(value)}
    return tuple(f"{name}={shlex.quote(str(value))}" for name, value in plain.items())


def _jobs(table: Table) -> list[tuple[str, Table]]:
    return [(str(name), job) for name, job in table.items() if isinstance(job, dict) and not is_showpiece(str(name))]


def _tox_environments(package: Package) -> Iterator[tuple[str, str, Table]]:
    for section, table in _jobs(package.data(package.first("tox.ini"))):
        if section.partition(":")[0] == "testenv" and not is_showpiece(section.partition(":")[2]):
            yield "tox.ini", section.partition(":")[2], table
    for file, keys in (("tox.toml", ()), ("pyproject.toml", ("tool", "tox"))):
        config = dig(package.data(package.first(file)), *keys) or {}
        for name, table in _jobs({"": config.get("env_run_base"), **(dig(config, "env") or {})}):
            yield file, name, table


def _tox_text(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, _, default = found[1].partition(":")
        return default if name == "posargs" else _TOX_VALUES.get(name, UNRESOLVED)

    return re.sub(r"\{([^{}]*)\}", value, re.sub(r"\{env_?bin_?dir\}/|'\{posargs\}'", "", text))
