"""Finds the real program behind those that only run another, such as `env`, `sudo`, `uv run` and `python -m`."""

from itertools import dropwhile

from msgspec import Struct

from .script import MAX_DEPTH, TOO_DEEP, LimitReached
from .words import ANYWHERE, Options, is_assignment, locate, unknown


class Wrapper(Struct, kw_only=True):
    """How a wrapper's own arguments are told from the command that it runs."""

    verbs: tuple[str, ...] = ()  # subcommands, of which one must come first
    valued: str = ""  # options that take a value
    chdir: str = ""  # options whose value is the folder to run in
    runs_nothing_with: str = ""  # options with which it runs nothing
    skips: int = 0  # how many operands stand before the command
    may_write: bool = False  # it may fetch a package, or write a lock file or a report, on the way


PYTHON_VALUED = "-W -X --check-hash-based-pycs"
_UV_VALUED = """
    -p --python -w --with --with-editable --with-requirements --from --project --package --extra --group --no-group
    --only-group --env-file --index --index-url --default-index --extra-index-url --cache-dir --config-file --color
"""
_NPX = Wrapper(valued="-p --package", may_write=True)
_RUN = Wrapper(verbs=("run",), valued="-p -P --project --spec --python", chdir="-C --directory", may_write=True)
_WRAPPERS = {
    **dict.fromkeys(("builtin", "nohup", "setsid"), Wrapper()),
    "command": Wrapper(runs_nothing_with="-v -V"),
    "env": Wrapper(valued="-u --unset -S --split-string", chdir="-C --chdir"),
    "cross-env": Wrapper(),
    "dotenv": Wrapper(valued="-e -f -v --file"),
    "dotenvx": Wrapper(verbs=("run",), valued="-e -f --env --env-file"),
    "coverage": Wrapper(verbs=("run",), valued="--include --omit --source --rcfile --data-file", may_write=True),
    **dict.fromkeys(("c8", "nyc"), Wrapper(valued="-r --reporter -x --exclude -n --include", may_write=True)),
    "exec": Wrapper(valued="-a"),
    "ionice": Wrapper(valued="-c -n", runs_nothing_with="-p"),
    "nice": Wrapper(valued="-n --adjustment"),
    "stdbuf": Wrapper(valued="-i -o -e"),
    "doas": Wrapper(valued="-u"),
    "sudo": Wrapper(
        valued="-u --user -g --group -h -p -C -R -T -U", chdir="-D --chdir", runs_nothing_with="-l --list -e"
    ),
    "time": Wrapper(valued="-f --format -o --output"),
    "timeout": Wrapper(valued="-k --kill-after -s --signal", skips=1),
    "xargs": Wrapper(valued="-a -d -E -I -i? -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
    "uv": Wrapper(verbs=("run",), valued=_UV_VALUED, chdir="--directory", may_write=True),
    "uvx": Wrapper(valued=_UV_VALUED, chdir="--directory", may_write=True),
    **dict.fromkeys(("poetry", "pipenv", "pipx", "pdm", "rye"), _RUN),
    **dict.fromkeys(("npx", "bunx"), _NPX),
    "npm": Wrapper(verbs=("exec", "x"), valued="--package -w --workspace --prefix", may_write=True),
    "pnpm": Wrapper(verbs=("exec", "dlx"), valued="--package -F --filter", chdir="-C --dir", may_write=True),
    "yarn": Wrapper(verbs=("exec", "dlx"), valued="-p --package", chdir="--cwd", may_write=True),
    "bundle": Wrapper(verbs=("exec",), may_write=True),
    "python": Wrapper(valued=PYTHON_VALUED, runs_nothing_with="-c", may_write=True),
}
_TAKE_ASSIGNMENTS = ("env", "cross-env", "sudo", "time")  # as in `env A=1 make`


def known_as(program: str) -> str:
    """Return the name to look a program up by. A project's own `./install` or `scripts/test` has none."""
    folder, _, name = program.rpartition("/")
    is_installed = folder != "./bin" and folder.endswith(("/bin", "/sbin", "/.bin"))
    if folder and not is_installed:
        return ""
    if name.rstrip("0123456789.") in ("python", "pypy"):
        return "python"
    return name


def unwrap(argv: list[str], folder: str) -> tuple[list[list[str]], str, bool]:
    """Remove a command's wrappers, one by one.

    Return the argv at each step, the outermost first; the folder that the real program runs in; and whether any of
    the wrappers may write files itself.
    """
    layers = [argv]
    may_write = False
    while (name := known_as(argv[0])) in _WRAPPERS:
        wrapper = _WRAPPERS[name]
        options = _own_options(name, argv[1:])
        if options is None:
            break
        argv = _wrapped_command(name, options)
        if not argv:
            break
        if len(layers) > MAX_DEPTH:
            raise LimitReached(TOO_DEEP)
        for target in options.values(wrapper.chdir):
            folder = locate(target, folder)
        layers.append(argv)
        may_write |= wrapper.may_write
    return layers, folder, may_write


def _own_options(name: str, arguments: list[str]) -> Options | None:
    """Return a wrapper's options, with its command as the operands. Return None if it is not used as a wrapper."""
    wrapper = _WRAPPERS[name]
    valued = f"{wrapper.valued} {wrapper.chdir}"
    if name == "python" and arguments and arguments[0].startswith("-m") and arguments[0] != "-m":
        arguments = ["-m", arguments[0].removeprefix("-m"), *arguments[1:]]
    options = Options(arguments, valued, leading=True)

    first_operand = next(iter(options.operands), "")
    is_python_dotenv = name == "dotenv" and first_operand == "run"  # Node's dotenv has no verb
    if first_operand in wrapper.verbs or is_python_dotenv:
        verb_index = len(arguments) - len(options.operands)
        options = Options(arguments[:verb_index] + arguments[verb_index + 1 :], valued, leading=True)
    elif wrapper.verbs:
        return None

    if options.has(f"{wrapper.runs_nothing_with} --help --version"):
        return None
    if name == "python" and not options.has("-m"):
        return None
    return options


def _wrapped_command(name: str, options: Options) -> list[str]:
    wrapper = _WRAPPERS[name]
    argv = options.operands[wrapper.skips :]
    if name in _TAKE_ASSIGNMENTS:
        argv = " ".join(options.values("-S --split-string")).split() + argv
        return list(dropwhile(lambda word: word == "-" or is_assignment(word), argv))
    if not argv:
        return []
    if name == "xargs":
        return _with_xargs_input(argv, options)
    if wrapper.may_write and "/" not in argv[0]:
        program = argv[0].partition("@")[0] or argv[0]  # ruff@0.6 runs ruff
        return [program, *argv[1:]]
    return argv


def _with_xargs_input(argv: list[str], options: Options) -> list[str]:
    """Put an unknown word where xargs puts its input."""
    placeholders = options.values("-I -i --replace")
    if not placeholders:
        return [*argv, ANYWHERE]
    placeholder = placeholders[0] or "{}"
    return [word.replace(placeholder, unknown(placeholder)) for word in argv]
