"""One command that calls no script by name: give its checking form, or refuse it."""

import posixpath
import re

from .effects import HARMFUL_VARIABLE, is_search, only_reads, plainly_writes
from .project import Package
from .scripts import MANAGERS, lacks_node_modules, local_dependencies, manager
from .settings import fit, tsconfig, tsconfig_named
from .steps import Origin, Outcome, Refusal, Step, promises_a_change, refuse
from .tools import HARMFUL_FLAG, JS, UNKNOWN, Tool, identify
from .words import has_variable, unquote, unwrap

_WRITES = re.compile(r"""writeFile|write_text|write_bytes|WriteFile|open\([^)]*["'][wa]b?\+?["']|--fix\b|--write\b""")
_TEST_FILE = re.compile(r"(^|[/._-])(tests?|spec)([/._-]|$)")


def vet_command(written: list[str], origin: Origin) -> Outcome:
    own_env, words = unwrap(written)
    if len(words) > 2 and words[0] in MANAGERS - {"npm"} and words[1] == "run":
        words = [words[0], *words[2:]]
    if len(words) > 1 and words[0] in MANAGERS - {"npm"} and origin.package.home_of(words[1]):
        words = words[1:]  # these managers also run the programs in node_modules
    tool, args = identify(words) if words else ("", [])
    if not tool:
        return Refusal(origin, "")
    text = " ".join(words)
    if isinstance(tool, str):
        return refuse(origin, text, tool)
    if any(map(has_variable, words)):
        return refuse(origin, text, "depends on a value that only running it would tell", tool)
    if tool is UNKNOWN:
        if only_reads(words, origin.package):
            if not (origin.vouched and is_search(words)):
                return Refusal(origin, "")
        elif doubt := _doubt(words, origin):
            return refuse(origin, text, doubt)
        added, form = ["CI=true"] if origin.file.endswith("package.json") else [], words
    elif tool.name == "gofmt" or (_is_tsc(tool) and {"-b", "--build"} & set(args)):
        # Neither has a checking form made of flags. Those come from go.mod and tsconfig.json.
        return refuse(origin, text, "has no form that only checks", tool, builds=_is_tsc(tool))
    else:
        added, form = fit(origin.package, tool, tool.checking_form(args))

    program = "pytest" if tool.name == "pytest" else unquote(form[0])
    if lack := _lack(origin.package, program, tool, form):
        return Refusal(origin, lack, tool)
    wanted = [*origin.env, *own_env]
    env = [each for each in wanted if not HARMFUL_VARIABLE.search(each) and not has_variable(each)]
    by_name = {each.partition("=")[0]: each for each in (*added, *env)}
    return Step(
        origin,
        " ".join(form),
        tool,
        target=text if tool is UNKNOWN else " ".join(arg for arg in tool.without_harm(args) if _is_operand(arg)),
        env=tuple(by_name.values()),
        homes=tuple(filter(None, [origin.package.home_of(program)])),
        as_written=[*own_env, *form] == written and env == wanted,
        builds=_is_tsc(tool) and "--noEmit" not in args and '"noEmit"' not in tsconfig(origin.package, "tsconfig.json"),
    )


def _doubt(words: list[str], origin: Origin) -> str:
    """Why a program that is not known should not be run, if there is a reason."""
    program, *args = map(unquote, words)
    if program in MANAGERS:
        return "may install or use the network"
    short_flags = () if program.startswith("python") else ("-w", "-u", "-i")
    names = [word for word in (program, *args) if not word.startswith("-") and not _TEST_FILE.search(word)]
    if (
        plainly_writes(words, origin.package)
        or any(HARMFUL_FLAG.fullmatch(arg.partition("=")[0]) or arg in short_flags for arg in args)
        or any(map(promises_a_change, names[:3]))
        or any(_WRITES.search(origin.package.text(name)) for name in names[:2])
    ):
        return "looks as if it changes files or keeps running"
    return "" if origin.vouched else "is not known to only check"


def _lack(package: Package, program: str, tool: Tool, form: list[str]) -> str:
    """What must be installed before the command can run."""
    home = package.home_of(program)
    if (tool.language is JS or program == "node" or home is None) and lacks_node_modules(package):
        return f"node_modules is missing; run `{manager(package)} install` first"
    if program == "pytest" and package.venv and home != package.venv:
        # Another environment's pytest would not see the project's dependencies.
        return f"pytest is not installed in {package.venv}; install it there first"
    if _is_tsc(tool) and (unbuilt := _unbuilt_types(package)):
        return f"it reads {unbuilt}, which has not been built; build the workspace first"
    if program == "cargo" and form[1] in ("fmt", "clippy", "nextest") and package.home_of(f"cargo-{form[1]}") is None:
        return f"cargo-{form[1]} is not installed; install it first"
    return f"{program} is not installed in the project or on PATH; install it first" if home is None else ""


def _unbuilt_types(package: Package) -> str:
    """Unless `paths` leads it to their sources, tsc knows a workspace's other packages by their built declarations."""
    if '"paths"' in tsconfig(package, "tsconfig.json"):
        return ""
    references = re.findall(r'"path"\s*:\s*"([^"]*)"', package.text("tsconfig.json"))
    referenced = (package.enter(posixpath.dirname(tsconfig_named(path))) for path in references)
    for other in (*local_dependencies(package), *filter(None, referenced)):
        types = other.data("package.json").get("types")
        if other != package and isinstance(types, str) and not other.exists(types):
            return other.path(types)
    return ""


def _is_tsc(tool: Tool) -> bool:
    return tool.name in ("tsc", "vue-tsc")


def _is_operand(arg: str) -> bool:
    return not arg.startswith("-") and arg not in (".", "./", "./...", "{files}", "tsconfig.json", "./tsconfig.json")
