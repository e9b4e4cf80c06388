"""Programs that plainly write, or that do with certain options, and the words that say where."""

import os

from msgspec import Struct

from . import paths
from .script import Effect
from .words import ANYWHERE, GAP, Options, locate, own_glob, unknown


class Editor(Struct, kw_only=True):
    """A program that writes its operands."""

    valued: str = ""  # options that take a value
    needs: str = ""  # options without one of which it does not write
    unless: str = ""  # options with which it does not write
    skips: int = 0  # operands that are no paths
    default: tuple[str, ...] = ()  # what it writes when given no path


_HERE = (".",)
_RUFF = """
    --config --select --ignore --extend-select --exclude --extend-exclude --line-length --target-version
    --output-format --stdin-filename --fixable --unfixable --cache-dir
"""
_EDITORS = {
    **dict.fromkeys(("rm", "unlink", "tee"), Editor()),
    "touch": Editor(valued="-d -r -t --date --reference"),
    "truncate": Editor(valued="-s -r --size --reference"),
    "uniq": Editor(valued="-f -s -w", skips=1),
}
# When these do not fix, they are opaque: their settings or plugins may still make them write.
_FIXERS = {
    "ruff format": Editor(valued=_RUFF, unless="--check --diff", default=_HERE),
    "ruff check": Editor(valued=_RUFF, needs="--fix --fix-only --add-noqa", unless="--diff --no-fix", default=_HERE),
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
# Programs that write what an option names: that option, and the others that take a value.
_OUTPUTS = {
    "sort": ("-o --output", "-k -t -S -T"),
    "curl": ("-o --output", "-A -b -d -e -F -H -m -T -u -w -x -X --data --header --request"),
    "wget": ("-O --output-document", "-P --directory-prefix -o -t -T -U"),
}
# Programs that take sources and then a target, with their options that take a value.
_COPIERS = {"cp": "", "mv": "", "ln": "", "install": "-m -o -g --mode --owner", "rsync": "-e --exclude --include"}
_PATCHERS = ("apply_patch", "applypatch")
_MAX_ROOTS = 16  # what find executes is followed once for each
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")


def effect(name: str, arguments: list[str], folder: str, stdin: str | None) -> Effect:
    if name in _OWN_SYNTAX:
        return _OWN_SYNTAX[name](arguments)
    if name in _OUTPUTS:
        return _output(name, arguments)
    if name in _COPIERS:
        return Effect(writes=_copied(name, arguments, folder))
    if name in _PATCHERS:
        lines = (arguments[0] if arguments else stdin or "").splitlines()
        paths = [line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS)]
        return Effect(writes=paths or [ANYWHERE])
    if name in _EDITORS:
        return Effect(writes=_edited(_EDITORS[name], arguments))
    if arguments and f"{name} {arguments[0]}" in _FIXERS:
        name, arguments = f"{name} {arguments[0]}", arguments[1:]
    arguments = [word for word in arguments if word != "--"]  # as in `cargo fmt -- --check`
    paths = _edited(_FIXERS[name], arguments) if name in _FIXERS else []
    return Effect(writes=[own_glob(path) for path in paths], opaque=not paths)


def _edited(editor: Editor, arguments: list[str]) -> list[str]:
    options = Options(arguments, editor.valued)
    if options.has(f"{editor.unless} --help --version") or (editor.needs and not options.has(editor.needs)):
        return []
    return [path for path in options.operands[editor.skips :] or editor.default if path != "-"]


def _copied(name: str, arguments: list[str], folder: str) -> list[str]:
    into = "" if name == "rsync" else "-t --target-directory"
    options = Options(arguments, f"{into} {_COPIERS[name]}")
    words = paths.expand_all(options.operands, folder)
    if name == "ln" and len(words) == 1:
        words.append(".")
    *sources, target = words + options.values(into) or [""]
    if not sources or options.has({"install": "-d", "rsync": "-n --dry-run"}.get(name, "")):
        return [target] if target == ANYWHERE else []
    if name == "rsync":
        return [] if ":" in target else [f"{target}/{ANYWHERE}" if target.endswith("/") else target]
    is_folder = len(sources) > 1 or target.endswith("/") or options.has(into) or os.path.isdir(locate(target, folder))
    if is_folder and not options.has("-T --no-target-directory") and not (name == "ln" and options.has("-n")):
        targets = [f"{target}/{ANYWHERE if GAP in path else os.path.basename(path.rstrip('/'))}" for path in sources]
    else:
        targets = [target]
    return sources + targets if name == "mv" else targets


def _output(name: str, arguments: list[str]) -> Effect:
    output, valued = _OUTPUTS[name]
    options = Options(arguments, f"{output} {valued} --output-dir")
    files = options.values(output)
    if (name == "curl" and options.has("-O --remote-name")) or (name == "wget" and not files):
        files += [os.path.basename(url.partition("?")[0]) or ANYWHERE for url in options.operands]
    below = "".join(f"{folder}/" for folder in options.values("-P --directory-prefix --output-dir")[-1:])
    files = [] if options.has("--spider") else [below + file for file in files if file != "-"]
    return Effect(writes=files, opaque=name == "curl" and options.has("-c -D -K --cookie-jar --dump-header --config"))


def _sed(arguments: list[str]) -> Effect:
    options = Options([word for word in arguments if word], "-e -f -l -i? --expression --file")
    scripts = options.values("-e --expression")
    skips = 0 if scripts or options.has("-f --file") else 1
    script = ";" + ";".join(scripts + options.operands[:skips]).replace("\n", ";")
    has_w_command = any(f"{before}w " in script for before in (";", "; ", "/", "/ ", "/g", "{", "$", *"0123456789"))
    files = options.operands[skips:] if options.has("-i --in-place") else []
    return Effect(writes=files, opaque=has_w_command or options.has("-f --file"))


def _awk(arguments: list[str]) -> Effect:
    options = Options(arguments, "-F -v -f -i", leading=True)
    skips = 0 if options.has("-f") else 1
    program = "".join(options.operands[:skips]).replace("||", "")
    printed = [rest.partition("}")[0].partition(";")[0] for rest in program.split("print")[1:]]
    reaches_out = "system" in program or "getline" in program or any(">" in text or "|" in text for text in printed)
    files = options.operands[skips:] if "inplace" in options.values("-i") else []
    return Effect(writes=files, opaque=reaches_out or not skips)


def _find(arguments: list[str]) -> Effect:
    words = [word for word in arguments if word not in ("-H", "-L", "-P")]
    count = next((at for at, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words))
    found = [f"{root.rstrip('/')}/{unknown('{}')}" for root in words[:count] or ["."]]
    found = found if len(found) <= _MAX_ROOTS else [unknown("{}")]
    result, rest = Effect(), iter(words[count:])
    for word in rest:
        if word == "-delete":
            result.writes += found
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            result.writes.append(next(rest, ""))
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            command = []
            while (part := next(rest, ";")) not in (";", "+"):
                command.append(part)
            result.commands += [[part.replace("{}", path) for part in command] for path in found]
    return result


def _chmod(arguments: list[str]) -> Effect:
    # A mode such as -x looks like an option.
    words = [word for word in arguments if word not in ("-R", "-v", "-f", "-c") and not word.startswith("--")]
    return Effect(writes=words[1:])


def _dd(arguments: list[str]) -> Effect:
    return Effect(writes=[word[3:] for word in arguments if word.startswith("of=")])


def _patch(arguments: list[str]) -> Effect:
    return Effect(writes=[] if "--dry-run" in arguments else [ANYWHERE])


def _tar(arguments: list[str]) -> Effect:
    dashed = ["-" + word.removeprefix("-") for word in arguments[:1]]  # the first dash is optional
    options = Options(dashed + arguments[1:], "-f -C -T -X --file --directory --exclude")
    if options.has("-x --extract --get"):
        return _unpacked(options.values("-C --directory"), only_looks=options.has("-O --to-stdout"))
    archives = options.values("-f --file") if options.has("-c -r -u --create --append --update") else []
    return Effect(writes=[archive for archive in archives if archive != "-"])


def _unzip(arguments: list[str]) -> Effect:
    options = Options(arguments, "-d -P")
    return _unpacked(options.values("-d"), only_looks=options.has("-l -p -t -v -Z"))


def _unpacked(folders: list[str], *, only_looks: bool) -> Effect:
    return Effect(writes=[] if only_looks else [f"{folder}/{ANYWHERE}" for folder in folders] or [ANYWHERE])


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
