"""What a git command does to the working tree."""

from msgspec.structs import replace

from . import writers
from .script import Effect
from .words import ANYWHERE, Options, locate, names, own_glob

GLOBAL_VALUED = "-C -c --git-dir --work-tree --namespace --config-env"

_NO_CONTENT = names("""
    add blame branch cat-file check-attr check-ignore cherry config count-objects describe diff diff-files diff-index
    diff-tree fetch for-each-ref fsck gc grep hash-object help init log ls-files ls-remote ls-tree merge-base name-rev
    notes push range-diff reflog remote rev-list rev-parse shortlog show show-branch show-ref status symbolic-ref tag
    update-index update-ref var verify-commit verify-tag version whatchanged
""")
_BRINGING = names("""
    am bisect checkout checkout-index cherry-pick merge pull read-tree rebase reset restore revert sparse-checkout
    stash submodule switch
""")
_LOOKING_VERBS = {
    "bisect": names("log view visualize terms"),
    "sparse-checkout": names("list"),
    "stash": names("list show drop clear create store"),
    "submodule": names("status summary init sync") | {""},
    "worktree": names("list prune"),
}
_NEW_BRANCH = "-b -B -c -C --create --force-create"


def effect(arguments: list[str], folder: str) -> Effect:
    leading = Options(arguments, GLOBAL_VALUED, leading=True)
    for target in leading.values("-C"):
        folder = locate(target, folder)
    command, *rest = leading.operands or ["help"]
    found = Effect() if leading.has("--help") or rest[:1] == ["--help"] else _effect(command, rest, folder)
    return replace(found, folder=folder)


def _effect(command: str, arguments: list[str], folder: str) -> Effect:
    options = Options(arguments, "--output -e --exclude")
    verb = options.operands[0] if options.operands else ""
    if command in _NO_CONTENT or verb in _LOOKING_VERBS.get(command, ()):
        return Effect(writes=options.values("--output"))
    if command in _BRINGING:
        runs_more = (command, verb) in (("bisect", "run"), ("submodule", "foreach")) or options.has("--exec")
        runs_more |= command == "rebase" and options.has("-x")
        return Effect(brings=_brings(command, options), opaque=runs_more)
    if command == "apply":
        only_looks = options.has("--check --stat --numstat --summary --cached") and not options.has("--apply")
        return Effect(writes=[] if only_looks else [ANYWHERE])
    if command not in ("mv", "rm", "clean"):
        return Effect(opaque=True)
    if options.has("-n --dry-run --cached"):
        return Effect()
    if command == "mv":
        return writers.effect("mv", arguments, folder, None)
    return Effect(writes=[ANYWHERE if word.startswith(":") else own_glob(word) for word in options.operands or ["."]])


def _brings(command: str, options: Options) -> bool:
    if command in ("checkout", "switch"):
        return not (options.has(_NEW_BRANCH) and len(options.operands) == 1 and not options.has("-f --force"))
    if command == "reset":
        return options.has("--hard --merge --keep")
    if command == "restore":
        return options.has("-W --worktree") or not options.has("-S --staged")
    return True
