"""The programs that are known to write files, always or with certain options, and which arguments name those files."""

import os
from itertools import takewhile

from msgspec import Struct

from . import paths
from .script import Effect
from .words import ANYWHERE, EXPANDS, UNKNOWN, Options, locate, unknown


class Editor(Struct, kw_only=True):
    """A program that writes the files given as its operands."""

    valued: str = ""  # options that take a value
    needs: str = ""  # it writes only with one of these options
    unless: str = ""  # it does not write with one of these options
    skips: int = 0  # how many of the first operands it does not write
    default: tuple[str, ...] = ()  # what it writes when it is given no path


_HERE = (".",)
_RUFF_VALUED = """
    --config --select --ignore --extend-select --exclude --extend-exclude --line-length --target-version
    --output-format --stdin-filename --fixable --unfixable --cache-dir
"""
_EDITORS = {
    **dict.fromkeys(("rm", "unlink", "tee"), Editor()),
    "touch": Editor(valued="-d -r -t --date --reference"),
    "truncate": Editor(valued="-s -r --size --reference"),
    "uniq": Editor(valued="-f -s -w", skips=1),
}
# Formatters, and linters that can fix. When they do not, they are opaque: a setting or a plugin may still write.
_FIXERS = {
    "ruff format": Editor(valued=_RUFF_VALUED, unless="--check --diff", default=_HERE),
    "ruff check": Editor(
        valued=_RUFF_VALUED, needs="--fix --fix-only --add-noqa", unless="--diff --no-fix", default=_HERE
    ),
    "black": Editor(valued="-l -t -c --line-length --config --exclude --include", unless="--check --diff"),
    "isort": Editor(valued="-l --profile --settings-path", unless="-c --check --check-only --diff"),
    "prettier": Editor(valued="--config --ignore-path --parser --plugin --log-level", needs="-w --write"),
    "eslint": Editor(valued="-c --config --ext -f --format --max-warnings --rule", needs="--fix", default=_HERE),
    **{f"biome {verb}": Editor(needs="--write --fix", default=_HERE) for verb in ("check", "format", "lint")},
    **dict.fromkeys(("gofmt", "goimports", "shfmt"), Editor(valued="-r -i", needs="-w")),
    "go fmt": Editor(default=_HERE),
    "rustfmt": Editor(valued="--edition --config --config-path", unless="--check"),
    "cargo fmt": Editor(valued="-p --package --manifest-path --config", unless="--check", default=_HERE),
    "cargo clippy": Editor(valued="-p --package --features -A -D -W", needs="--fix", default=_HERE),
    "clang-format": Editor(valued="--style", needs="-i"),
}
# Programs that write the file that an option names: that option, and the other options that take a value.
_OUTPUTS = {
    "sort": ("-o --output", "-k -t -S -T"),
    "curl": ("-o --output", "-A -b -d -e -F -H -m -T -u -w -x -X --data --header --request"),
    "wget": ("-O --output-document", "-P --directory-prefix -o -t -T -U"),
}
# Programs that take sources and then a target, with their options that take a value.
_COPIERS = {"cp": "", "mv": "", "ln": "", "install": "-m -o -g --mode --owner", "rsync": "-e --exclude --include"}
_PATCHERS = ("apply_patch", "applypatch")
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
# What may stand before sed's `w` command, which writes a file.
_BEFORE_SED_COMMAND = (";", "; ", "/", "/ ", "/g", "{", "$", *"0123456789")
_MAX_FIND_ROOTS = 16  # a command that find executes is followed once for each root


def effect_of(name: str, arguments: list[str], folder: str, stdin: str | None) -> Effect:
    """Return the effect of one of the KNOWN programs."""
    if name in _OWN_SYNTAX:
        return _OWN_SYNTAX[name](arguments)
    if name in _OUTPUTS:
        return _output_option(name, arguments)
    if name in _COPIERS:
        return Effect(writes=_copied(name, arguments, folder))
    if name in _PATCHERS:
        return _apply_patch(next(iter(arguments), stdin or ""))
    if name in _EDITORS:
        return Effect(writes=_edited(_EDITORS[name], arguments))
    return _fixer(name, arguments)


def with_glob_as_unknown(word: str) -> str:
    """Return a word with its end made unknown, from the first glob that the program expands and the shell does not.

    Examples are `'src/*.ts'`, `src/**` and Go's `./...`. A word with no such glob is returned as it is.
    """
    known, star, rest = word.replace("...", "*").partition("*")
    shell_expands_it = known.endswith(EXPANDS) and not rest.startswith(EXPANDS + "*")
    if not star or shell_expands_it:
        return word
    known = known.removesuffix(EXPANDS) or "./"
    return known + ANYWHERE


def _edited(editor: Editor, arguments: list[str]) -> list[str]:
    options = Options(arguments, editor.valued)
    if options.has(f"{editor.unless} --help --version"):
        return []
    if editor.needs and not options.has(editor.needs):
        return []
    files = options.operands[editor.skips :] or editor.default
    return [file for file in files if file != "-"]


def _fixer(name: str, arguments: list[str]) -> Effect:
    if arguments and f"{name} {arguments[0]}" in _FIXERS:
        name = f"{name} {arguments[0]}"
        arguments = arguments[1:]
    if name not in _FIXERS:
        return Effect(opaque=True)
    arguments = [word for word in arguments if word != "--"]  # as in `cargo fmt -- --check`
    files = _edited(_FIXERS[name], arguments)
    return Effect(writes=[with_glob_as_unknown(file) for file in files], opaque=not files)


def _apply_patch(patch: str) -> Effect:
    headers = [line for line in patch.splitlines() if line.startswith(_PATCH_HEADERS)]
    files = [header.partition(": ")[2].strip() for header in headers]
    return Effect(writes=files or [ANYWHERE])


def _copied(name: str, arguments: list[str], folder: str) -> list[str]:
    """Return what cp, mv, ln, install or rsync writes."""
    target_option = "-t --target-directory"
    if name == "rsync":
        target_option = ""  # its -t keeps the files' times
    options = Options(arguments, f"{target_option} {_COPIERS[name]}")
    operands = paths.expand_all(options.operands, folder)
    if name == "ln" and len(operands) == 1:
        operands.append(".")
    operands = operands + options.values(target_option)
    if not operands:
        return []

    *sources, target = operands
    only_makes_folders = name == "install" and options.has("-d")
    is_dry_run = name == "rsync" and options.has("-n --dry-run")
    if not sources or only_makes_folders or is_dry_run:
        if target == ANYWHERE:  # xargs adds the real operands
            return [ANYWHERE]
        return []
    if name == "rsync":
        return _rsync_targets(target)

    targets = [target]
    if _copies_into_folder(name, options, sources, target, folder):
        targets = [_path_in(target, source) for source in sources]
    if name == "mv":
        return sources + targets
    return targets


def _copies_into_folder(name: str, options: Options, sources: list[str], target: str, folder: str) -> bool:
    if options.has("-T --no-target-directory") or (name == "ln" and options.has("-n")):
        return False
    if len(sources) > 1 or target.endswith("/") or options.has("-t --target-directory"):
        return True
    return os.path.isdir(locate(target, folder))


def _path_in(folder: str, source: str) -> str:
    if UNKNOWN in source:
        return f"{folder}/{ANYWHERE}"
    return f"{folder}/{os.path.basename(source.rstrip('/'))}"


def _rsync_targets(target: str) -> list[str]:
    if ":" in target:  # it is on another machine
        return []
    if target.endswith("/"):
        return [f"{target}/{ANYWHERE}"]
    return [target]


def _output_option(name: str, arguments: list[str]) -> Effect:
    """Return the effect of sort, curl or wget."""
    output_option, valued = _OUTPUTS[name]
    options = Options(arguments, f"{output_option} {valued} --output-dir")
    opaque = name == "curl" and options.has("-c -D -K --cookie-jar --dump-header --config")
    if options.has("--spider"):
        return Effect(opaque=opaque)

    files = options.values(output_option)
    is_named_after_url = (name == "curl" and options.has("-O --remote-name")) or (name == "wget" and not files)
    if is_named_after_url:
        files += [os.path.basename(url.partition("?")[0]) or ANYWHERE for url in options.operands]
    files = [file for file in files if file != "-"]
    if folders := options.values("-P --directory-prefix --output-dir"):
        files = [f"{folders[-1]}/{file}" for file in files]
    return Effect(writes=files, opaque=opaque)


def _sed(arguments: list[str]) -> Effect:
    # The empty word in macOS's `sed -i ''` is no operand.
    options = Options([word for word in arguments if word], "-e -f -l -i? --expression --file")
    scripts = options.values("-e --expression")
    has_script_file = options.has("-f --file")
    files = options.operands
    if not scripts and not has_script_file:
        scripts, files = files[:1], files[1:]
    script = ";" + ";".join(scripts).replace("\n", ";")
    has_w_command = any(f"{before}w " in script for before in _BEFORE_SED_COMMAND)
    if not options.has("-i --in-place"):
        files = []
    return Effect(writes=files, opaque=has_w_command or has_script_file)


def _awk(arguments: list[str]) -> Effect:
    options = Options(arguments, "-F -v -f -i", leading=True)
    files = options.operands
    opaque = True
    if not options.has("-f"):
        opaque = _awk_may_write("".join(files[:1]))
        files = files[1:]
    if "inplace" not in options.values("-i"):
        files = []
    return Effect(writes=files, opaque=opaque)


def _awk_may_write(program: str) -> bool:
    program = program.replace("||", "")
    if "system" in program or "getline" in program:
        return True
    for after_print in program.split("print")[1:]:
        statement = after_print.partition("}")[0].partition(";")[0]
        if ">" in statement or "|" in statement:
            return True
    return False


def _find(arguments: list[str]) -> Effect:
    words = [word for word in arguments if word not in ("-H", "-L", "-P")]
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))
    found_paths = [f"{root.rstrip('/')}/{unknown('{}')}" for root in roots or ["."]]
    if len(found_paths) > _MAX_FIND_ROOTS:
        found_paths = [unknown("{}")]

    result = Effect()
    expression = iter(words[len(roots) :])
    for word in expression:
        if word == "-delete":
            result.writes += found_paths
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            result.writes.append(next(expression, ""))
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            command = list(takewhile(lambda part: part not in (";", "+"), expression))
            for path in found_paths:
                result.commands.append([part.replace("{}", path) for part in command])
    return result


def _chmod(arguments: list[str]) -> Effect:
    # A mode such as -x looks like an option, so only the real options are dropped.
    words = [word for word in arguments if word not in ("-R", "-v", "-f", "-c") and not word.startswith("--")]
    return Effect(writes=words[1:])


def _dd(arguments: list[str]) -> Effect:
    return Effect(writes=[word.removeprefix("of=") for word in arguments if word.startswith("of=")])


def _patch(arguments: list[str]) -> Effect:
    if "--dry-run" in arguments:
        return Effect()
    return Effect(writes=[ANYWHERE])


def _tar(arguments: list[str]) -> Effect:
    if arguments and not arguments[0].startswith("-"):  # the first dash is optional
        arguments = [f"-{arguments[0]}", *arguments[1:]]
    options = Options(arguments, "-f -C -T -X --file --directory --exclude")
    if options.has("-x --extract --get"):
        if options.has("-O --to-stdout"):
            return Effect()
        return _unpacked_into(options.values("-C --directory"))
    if options.has("-c -r -u --create --append --update"):
        return Effect(writes=[archive for archive in options.values("-f --file") if archive != "-"])
    return Effect()


def _unzip(arguments: list[str]) -> Effect:
    options = Options(arguments, "-d -P")
    if options.has("-l -p -t -v -Z"):  # these only list, print or test
        return Effect()
    return _unpacked_into(options.values("-d"))


def _unpacked_into(folders: list[str]) -> Effect:
    if not folders:
        return Effect(writes=[ANYWHERE])
    return Effect(writes=[f"{folder}/{ANYWHERE}" for folder in folders])


_OWN_SYNTAX = {
    **dict.fromkeys(("sed", "gsed"), _sed),
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    "find": _find,
    "chmod": _chmod,
    "dd": _dd,
    "patch": _patch,
    "tar": _tar,
    "unzip": _unzip,
}
KNOWN = {name.split()[0] for name in (*_OWN_SYNTAX, *_OUTPUTS, *_COPIERS, *_PATCHERS, *_EDITORS, *_FIXERS)}
