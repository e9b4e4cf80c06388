"""Programs that only run another: `env`, `sudo`, `timeout`, `uv run`, `python -m` and their kind."""

from msgspec import Struct

from .words import ANYWHERE, MAX_DEPTH, TOO_DEEP, LimitReached, Options, is_assignment, locate, unknown


class Wrapper(Struct, kw_only=True):
    verbs: tuple[str, ...] = ()  # subcommands, of which one must come first
    valued: str = ""  # options that take a value
    chdir: str = ""  # options whose value is the folder to run in
    inert: str = ""  # options with which it runs nothing
    skips: int = 0  # operands before the command
    installs: bool = False  # it may fetch a package, or write a lock file or a report, on the way


PYTHON_VALUED = "-W -X --check-hash-based-pycs"
_UV_VALUED = """
    -p --python -w --with --with-editable --with-requirements --from --project --package --extra --group --no-group
    --only-group --env-file --index --index-url --default-index --extra-index-url --cache-dir --config-file --color
"""
_NPX = Wrapper(valued="-p --package", installs=True)
_RUN = Wrapper(verbs=("run",), valued="-p -P --project --spec --python", chdir="-C --directory", installs=True)
_WRAPPERS = {
    **dict.fromkeys(("builtin", "nohup", "setsid"), Wrapper()),
    "command": Wrapper(inert="-v -V"),
    "env": Wrapper(valued="-u --unset -S --split-string", chdir="-C --chdir"),
    "cross-env": Wrapper(),
    "dotenv": Wrapper(valued="-e -f -v --file"),
    "dotenvx": Wrapper(verbs=("run",), valued="-e -f --env --env-file"),
    "coverage": Wrapper(verbs=("run",), valued="--include --omit --source --rcfile --data-file", installs=True),
    **dict.fromkeys(("c8", "nyc"), Wrapper(valued="-r --reporter -x --exclude -n --include", installs=True)),
    "exec": Wrapper(valued="-a"),
    "ionice": Wrapper(valued="-c -n", inert="-p"),
    "nice": Wrapper(valued="-n --adjustment"),
    "stdbuf": Wrapper(valued="-i -o -e"),
    "doas": Wrapper(valued="-u"),
    "sudo": Wrapper(valued="-u --user -g --group -h -p -C -R -T -U", chdir="-D --chdir", inert="-l --list -e"),
    "time": Wrapper(valued="-f --format -o --output"),
    "timeout": Wrapper(valued="-k --kill-after -s --signal", skips=1),
    "xargs": Wrapper(valued="-a -d -E -I -i? -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
    "uv": Wrapper(verbs=("run",), valued=_UV_VALUED, chdir="--directory", installs=True),
    "uvx": Wrapper(valued=_UV_VALUED, chdir="--directory", installs=True),
    **dict.fromkeys(("poetry", "pipenv", "pipx", "pdm", "rye"), _RUN),
    **dict.fromkeys(("npx", "bunx"), _NPX),
    "npm": Wrapper(verbs=("exec", "x"), valued="--package -w --workspace --prefix", installs=True),
    "pnpm": Wrapper(verbs=("exec", "dlx"), valued="--package -F --filter", chdir="-C --dir", installs=True),
    "yarn": Wrapper(verbs=("exec", "dlx"), valued="-p --package", chdir="--cwd", installs=True),
    "bundle": Wrapper(verbs=("exec",), installs=True),
    "python": Wrapper(valued=PYTHON_VALUED, inert="-c", installs=True),
}


def known_as(program: str) -> str:
    """The name to look up in a table. A project's own `./install` or `scripts/test` has none."""
    folder, _, name = program.rpartition("/")
    if folder and (folder == "./bin" or not folder.endswith(("/bin", "/sbin", "/.bin"))):
        return ""
    return "python" if name.rstrip("0123456789.") in ("python", "pypy") else name


def unwrap(argv: list[str], folder: str) -> tuple[list[list[str]], str, bool]:
    """The argv from each wrapper inwards, the folder that the last runs in, and whether a wrapper `installs`."""
    layers, installs = [argv], False
    while wrapper := _WRAPPERS.get(name := known_as(argv[0])):
        argv, options = _wrapped(name, wrapper, argv[1:])
        if not argv:
            break
        if len(layers) > MAX_DEPTH:
            raise LimitReached(TOO_DEEP)
        for target in options.values(wrapper.chdir):
            folder = locate(target, folder)
        layers.append(argv)
        installs |= wrapper.installs
    return layers, folder, installs


def _wrapped(name: str, wrapper: Wrapper, arguments: list[str]) -> tuple[list[str], Options]:
    valued = f"{wrapper.valued} {wrapper.chdir}"
    if name == "python" and arguments and arguments[0].startswith("-m") and arguments[0] != "-m":
        arguments = ["-m", arguments[0][2:], *arguments[1:]]
    options = Options(arguments, valued, leading=True)
    if wrapper.verbs or (name == "dotenv" and options.operands[:1] == ["run"]):  # as Python's dotenv has it
        if not options.operands or options.operands[0] not in (wrapper.verbs or ("run",)):
            return [], options
        verb = len(arguments) - len(options.operands)
        options = Options(arguments[:verb] + arguments[verb + 1 :], valued, leading=True)
    if options.has(f"{wrapper.inert} --help --version") or (name == "python" and not options.has("-m")):
        return [], options
    argv = options.operands[wrapper.skips :]
    if name in ("env", "cross-env", "sudo", "time"):
        argv = " ".join(options.values("-S --split-string")).split() + argv
        argv = argv[next((at for at, word in enumerate(argv) if word != "-" and not is_assignment(word)), len(argv)) :]
    elif name == "xargs" and argv:
        marks = [mark or "{}" for mark in options.values("-I -i --replace")]
        argv = [word.replace(marks[0], unknown(marks[0])) for word in argv] if marks else [*argv, ANYWHERE]
    elif wrapper.installs and argv and "/" not in argv[0]:
        argv = [argv[0].partition("@")[0] or argv[0], *argv[1:]]  # ruff@0.6 runs ruff
    return argv, options
