"""A chosen candidate as a check: its name, and the command that `sh` is given in the repository's root."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import chain, count

from ...terms import schema
from .model import Candidate, Check
from .scopes import covering, inputs_of, is_named, scope_of, suffixes_of
from .tools import UNKNOWN

_PLACEHOLDER = re.compile(r"\{(files|tests)\}")


def as_check(found: Candidate, id: str) -> Check:
    tool, package, scope = found.tool, found.origin.package, found.scope or scope_of(found)
    narrowed, narrowed_scope = found.narrowed if found.narrowed != found.command else "", scope
    if narrowed and not tool.tests:
        hints = [f"{target}/" for target in found.targets]
        narrowed_scope = covering(
            lambda path: is_named(path, found.targets), package.project.files, hints, suffixes_of(tool)
        )
    return Check(
        id,
        _run(found, found.command),
        found.origin.source,
        scope,
        inputs_of(found),
        lock="" if tool.name == "cargo-fmt" else tool.language.lock,
        kind=f"{package.folder} {tool.kind}",
        runs_code=tool.tests or tool is UNKNOWN,
        select=found.select,
        narrowed_run=_run(found, narrowed) if narrowed and narrowed_scope else "",
        narrowed_scope=narrowed_scope,
        without=found.without,
        doubt=found.doubt,
    )


def ids_for(found: Candidate) -> Iterator[str]:
    """The plainest first, and without end."""
    folder, script = found.origin.package.folder, found.origin.name
    name = found.tool.name or script
    plain = [(posixpath.basename(folder), name), (folder, name), (folder, name, script)]
    for parts in chain(plain, ((folder, name, str(number)) for number in count(2))):
        yield "-".join(dict.fromkeys(re.findall(r"[a-z0-9]+", " ".join(parts).lower()))) or "check"


def fault_in(check: Check) -> str:
    """Why the terms would refuse its command, as they do one with {files} inside quotes."""
    try:
        for run in filter(None, (check.run, check.narrowed_run)):
            schema.contract_keys(".")["run"](run)
    except ValueError as error:
        return f"its command {error}"
    return ""


def is_shared(home: str) -> bool:
    """Whether a folder of programs is the root's, and so may go on every command's PATH."""
    return posixpath.isabs(home) or home.count("/") == 1


def _run(found: Candidate, command: str) -> str:
    folder, env = found.origin.package.folder, list(found.origin.env)
    own = [shlex.quote(posixpath.relpath(home, folder)) for home in dict.fromkeys(found.homes) if not is_shared(home)]
    env += ["PATH=" + "".join(f'"$PWD"/{home}:' for home in own) + '"$PATH"'] if own else []
    if found.origin.bash or (folder and _PLACEHOLDER.search(command)):
        command = _in_bash(command, folder)
    first = [f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)}"] if folder else []
    syntax = re.sub(r""""[^"]*"|'[^']*'""", "", command)
    if not re.search(r"[;&|(!\n#]", syntax):
        return " && ".join([*first, " ".join([*env, command])])
    first += [f"export {' '.join(env)}"] if env else []
    return " && ".join([*first, f"{{ {command}\n}}" if first and re.search(r"[;\n#]|\|\|", syntax) else command])


def _in_bash(command: str, folder: str) -> str:
    """The names that stand for a placeholder are relative to the root, so in a folder each gets the way back."""
    names = '"${@/#/' + "../" * len(folder.split("/")) + '}"' if folder else '"$@"'
    placeholder = _PLACEHOLDER.search(command)
    arguments = f" bash {placeholder[0]}" if placeholder else ""
    return f"bash -c {shlex.quote(_PLACEHOLDER.sub(names, command))}{arguments}"
