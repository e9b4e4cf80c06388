"""What a shell, python, node, perl or ruby is asked to run, and whether inline code plainly writes a file."""

from .script import Effect
from .words import ANYWHERE, Options, names
from .wrappers import PYTHON_VALUED

SHELLS = names("sh bash dash ksh zsh")

# The options whose value is code, and the others that take a value.
_OPTIONS = {
    "python": ("-c", PYTHON_VALUED),
    "node": ("-e --eval -p --print", "-r --require --import --loader --input-type --env-file"),
    "perl": ("-e -E", "-I -i? -M? -m? -F? -C? -x?"),
    "ruby": ("-e", "-I -r -C -E -i? -F? -W?"),
}

# Calls that write, as they look with no white space and only single quotes.
_WRITING = {
    "python": """
        .write_text( .write_bytes( .unlink( .touch( .symlink_to( .chmod( os.remove( os.rename( os.replace( os.symlink(
        os.truncate( shutil.copy shutil.move( rmtree( .extractall(
    """,
    "node": """
        writeFile appendFile createWriteStream( copyFile unlinkSync( rmSync( renameSync( cpSync( truncateSync(
        fs.unlink( fs.rm( fs.rename( fs.cp(
    """,
    "perl": "unlink rename( ->spew write_file(",
    "ruby": "File.write IO.write File.binwrite File.delete File.unlink File.rename FileUtils.",
}
_WRITING_MODES = [
    f"{before}'{mode}'"
    for before in (",", "mode=")
    for mode in ("w", "wb", "wt", "w+", "wb+", "w+b", "a", "ab", "at", "a+", "x", "xb", "r+", "rb+", "r+b")
]
_LONGEST_CALL = 300


def effect(name: str, arguments: list[str], stdin: str | None) -> Effect:
    if name == "eval":
        return Effect(code=" ".join(arguments))
    if name == "trap":
        return Effect(code=arguments[0]) if len(arguments) > 1 and not arguments[0].startswith("-") else Effect()
    if name in (".", "source"):
        return Effect(script=arguments, opaque=True)
    return _shell(arguments, stdin) if name in SHELLS else _language(name, arguments, stdin)


def _shell(arguments: list[str], stdin: str | None) -> Effect:
    options = Options(arguments, "-o -O --rcfile --init-file", leading=True)
    operands = options.operands
    if options.has("-n --version"):
        return Effect()
    if options.has("-c") and operands:
        return Effect(code=operands[0], arguments=operands[2:])
    if operands and operands[0] != "-" and not options.has("-s"):
        return Effect(script=operands, opaque=True)
    return Effect(code=stdin, arguments=operands, opaque=stdin is None)


def _language(name: str, arguments: list[str], stdin: str | None) -> Effect:
    inline, valued = _OPTIONS[name]
    options = Options(arguments, f"{inline} {valued}", leading=True)
    code, operands = options.values(inline), options.operands
    script = operands if not code and operands and operands[0] != "-" else []
    writes = operands[bool(script) :] if name in ("perl", "ruby") and options.has("-i") else []
    if not script and _writes(name, "\n".join(code) or stdin or ""):
        writes = [*writes, ANYWHERE]
    is_plain_edit = bool(writes) and not script and ANYWHERE not in writes
    return Effect(script=script, writes=writes, opaque=not is_plain_edit)


def _writes(language: str, code: str) -> bool:
    lines = [line for line in code.splitlines() if not line.lstrip().startswith(("#", "//"))]
    code = "".join("".join(lines).split()).replace('"', "'")
    if any(call in code for call in _WRITING[language].split()) or ("fileinput" in code and "inplace=True" in code):
        return True
    for rest in code.replace("openSync", "open").split("open")[1:]:
        if language == "perl":
            if any(mode in rest.partition(";")[0] for mode in (",'>", ",'+<")):
                return True
        elif rest.startswith("("):
            call = _own_arguments(rest[:_LONGEST_CALL])
            if any(mode in call for mode in _WRITING_MODES) or call.startswith(("('w')", "('a')", "('w',", "('wb'")):
                return True
    return False


def _own_arguments(call: str) -> str:
    """The parenthesis that starts `call`, without what is nested in it or follows it."""
    depth, own = 0, ""
    for character in call:
        depth += character == "("
        if depth == 1:
            own += character
        depth -= character == ")"
        if not depth:
            break
    return own
