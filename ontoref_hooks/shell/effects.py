"""Says what one command does, once its wrappers are removed.

A program that no table here knows is *opaque*: it may write any file, or none.
"""

from msgspec.structs import replace

from . import writers
from .script import Effect
from .words import ANYWHERE, Options, locate, names
from .wrappers import PYTHON_VALUED, known_as

# These change the shell's folder, variables or arguments.
STATEFUL_BUILTINS = names("cd pushd popd export declare typeset local readonly read unset set shift")
_READ_ONLY_BUILTINS = STATEFUL_BUILTINS | names("""
    : [ [[ (( alias break builtin command continue dirs echo exec exit false getopts hash jobs kill let mapfile printf
    pwd return shopt test time true type ulimit umask wait
""")
_EVALUATING_BUILTINS = names(". source eval trap")
BUILTINS = _READ_ONLY_BUILTINS | _EVALUATING_BUILTINS

# None of these changes a file's content. `mkdir` and `rmdir` are among them, since an empty folder has no content.
_READ_ONLY = _READ_ONLY_BUILTINS | names("""
    ag base64 basename bat bc cat cksum cmp column comm cut date df diff dirname du egrep env expand expr fgrep file
    fold free grep head hexdump hostname id join jq less ls lsof md5sum mkdir mktemp more nl nproc od paste pgrep
    printenv ps readlink realpath rev rg rmdir seq sha1sum sha256sum sha512sum shasum sleep stat strings tac tail tr
    tree uname uptime wc whereis which whoami xargs zcat
""")
_SHELLS = names("sh bash dash ksh zsh")

# For each language: the options whose value is code, and the other options that take a value.
_LANGUAGES = {
    "python": ("-c", PYTHON_VALUED),
    "node": ("-e --eval -p --print", "-r --require --import --loader --input-type --env-file"),
    "perl": ("-e -E", "-I -i? -M? -m? -F? -C? -x?"),
    "ruby": ("-e", "-I -r -C -E -i? -F? -W?"),
}

# Calls that write a file, as they look without white space and with only single quotes.
_WRITING_CALLS = {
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
_WRITING_MODES = names("w wb wt w+ wb+ w+b a ab at a+ x xb r+ rb+ r+b")
_LONGEST_CALL = 300

GIT_GLOBAL_VALUED = "-C -c --git-dir --work-tree --namespace --config-env"
_GIT_CHANGES_NO_FILES = names("""
    add blame branch cat-file check-attr check-ignore cherry config count-objects describe diff diff-files diff-index
    diff-tree fetch for-each-ref fsck gc grep hash-object help init log ls-files ls-remote ls-tree merge-base name-rev
    notes push range-diff reflog remote rev-list rev-parse shortlog show show-branch show-ref status symbolic-ref tag
    update-index update-ref var verify-commit verify-tag version whatchanged
""")
_GIT_UPDATES_FILES = names("""
    am bisect checkout checkout-index cherry-pick merge pull read-tree rebase reset restore revert sparse-checkout
    stash submodule switch
""")
# Subcommands of git commands that otherwise change files.
_GIT_VERBS_THAT_CHANGE_NO_FILES = {
    "bisect": names("log view visualize terms"),
    "sparse-checkout": names("list"),
    "stash": names("list show drop clear create store"),
    "submodule": names("status summary init sync") | {""},
    "worktree": names("list prune"),
}
_GIT_NEW_BRANCH = "-b -B -c -C --create --force-create"


def effect_of(argv: list[str], folder: str, stdin: str | None) -> Effect:
    """Return the effect of running `argv` in `folder`. `stdin` is its input, if that is known."""
    name, arguments = known_as(argv[0]), argv[1:]
    if name in _READ_ONLY:
        return Effect()
    if name == "git":
        return _git(arguments, folder)
    if name == "gh" and arguments[:2] == ["pr", "checkout"]:
        return Effect(git_updates_files=True)
    if name in _EVALUATING_BUILTINS:
        return _evaluating_builtin(name, arguments)
    if name in _SHELLS:
        return _shell(arguments, stdin)
    if name in _LANGUAGES:
        return _interpreter(name, arguments, stdin)
    if name in writers.KNOWN:
        return writers.effect_of(name, arguments, folder, stdin)
    return Effect(opaque=True)


def _evaluating_builtin(name: str, arguments: list[str]) -> Effect:
    if name == "eval":
        return Effect(code=" ".join(arguments))
    if name in (".", "source"):
        return Effect(script=arguments, opaque=True)
    sets_a_trap = len(arguments) > 1 and not arguments[0].startswith("-")
    if sets_a_trap:
        return Effect(code=arguments[0])
    return Effect()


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


def _interpreter(language: str, arguments: list[str], stdin: str | None) -> Effect:
    code_options, valued = _LANGUAGES[language]
    options = Options(arguments, f"{code_options} {valued}", leading=True)
    inline_code = options.values(code_options)
    operands = options.operands
    edited = []
    if language in ("perl", "ruby") and options.has("-i"):
        edited = operands

    runs_a_file = not inline_code and operands and operands[0] != "-"
    if runs_a_file:
        return Effect(script=operands, writes=edited[1:], opaque=True)
    if _code_writes(language, "\n".join(inline_code) or stdin or ""):
        return Effect(writes=[*edited, ANYWHERE], opaque=True)
    edits_only_known_files = bool(edited) and ANYWHERE not in edited
    return Effect(writes=edited, opaque=not edits_only_known_files)


def _code_writes(language: str, code: str) -> bool:
    """Return whether inline code has a call that writes a file. `init` never tries such a command as a check."""
    lines = [line for line in code.splitlines() if not line.lstrip().startswith(("#", "//"))]
    code = "".join("".join(lines).split()).replace('"', "'")
    if any(call in code for call in _WRITING_CALLS[language].split()):
        return True
    if "fileinput" in code and "inplace=True" in code:
        return True
    after_each_open = code.replace("openSync", "open").split("open")[1:]
    return any(_opens_for_writing(language, rest) for rest in after_each_open)


def _opens_for_writing(language: str, after_open: str) -> bool:
    if language == "perl":
        statement = after_open.partition(";")[0]
        return ",'>" in statement or ",'+<" in statement
    if not after_open.startswith("("):
        return False
    arguments = _own_arguments(after_open[:_LONGEST_CALL])
    if arguments.startswith(("('w')", "('a')", "('w',", "('wb'")):  # as in path.open('w')
        return True
    return any(f",'{mode}'" in arguments or f"mode='{mode}'" in arguments for mode in _WRITING_MODES)


def _own_arguments(call: str) -> str:
    """Return the parenthesis that starts `call`, without what is nested in it or follows it."""
    depth = 0
    arguments = ""
    for character in call:
        if character == "(":
            depth += 1
        if depth == 1:
            arguments += character
        if character == ")":
            depth -= 1
        if depth == 0:
            break
    return arguments


def _git(arguments: list[str], folder: str) -> Effect:
    global_options = Options(arguments, GIT_GLOBAL_VALUED, leading=True)
    for target in global_options.values("-C"):
        folder = locate(target, folder)
    command, *rest = global_options.operands or ["help"]
    if global_options.has("--help") or rest[:1] == ["--help"]:
        return Effect(folder=folder)
    return replace(_git_command(command, rest, folder), folder=folder)


def _git_command(command: str, arguments: list[str], folder: str) -> Effect:
    options = Options(arguments, "--output -e --exclude")
    verb = next(iter(options.operands), "")
    if command in _GIT_CHANGES_NO_FILES or verb in _GIT_VERBS_THAT_CHANGE_NO_FILES.get(command, ()):
        return Effect(writes=options.values("--output"))
    if command in _GIT_UPDATES_FILES:
        runs_commands = _git_runs_commands(command, verb, options)
        return Effect(git_updates_files=_git_updates_files(command, options), opaque=runs_commands)
    if command == "apply":
        return _git_apply(options)
    if command not in ("mv", "rm", "clean"):
        return Effect(opaque=True)
    if options.has("-n --dry-run --cached"):
        return Effect()
    if command == "mv":
        return writers.effect_of("mv", arguments, folder, None)
    return Effect(writes=[_git_pathspec(word) for word in options.operands or ["."]])


def _git_updates_files(command: str, options: Options) -> bool:
    if command in ("checkout", "switch"):
        only_creates_a_branch = options.has(_GIT_NEW_BRANCH) and len(options.operands) == 1
        return options.has("-f --force") or not only_creates_a_branch
    if command == "reset":
        return options.has("--hard --merge --keep")
    if command == "restore":
        return options.has("-W --worktree") or not options.has("-S --staged")
    return True


def _git_runs_commands(command: str, verb: str, options: Options) -> bool:
    if (command, verb) in (("bisect", "run"), ("submodule", "foreach")):
        return True
    return options.has("--exec") or (command == "rebase" and options.has("-x"))


def _git_apply(options: Options) -> Effect:
    if options.has("--check --stat --numstat --summary --cached") and not options.has("--apply"):
        return Effect()
    return Effect(writes=[ANYWHERE])


def _git_pathspec(word: str) -> str:
    if word.startswith(":"):  # such as `:/` or `:!docs`
        return ANYWHERE
    return writers.with_glob_as_unknown(word)
