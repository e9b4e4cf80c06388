"""What one unwrapped command does. A program that no table knows is opaque."""

from . import git, interpreters, writers
from .interpreters import SHELLS
from .script import Effect
from .words import names
from .wrappers import known_as

MEMORY_BUILTINS = names("cd pushd popd export declare typeset local readonly read unset set shift")
_QUIET_BUILTINS = MEMORY_BUILTINS | names("""
    : [ [[ (( alias break builtin command continue dirs echo exec exit false getopts hash jobs kill let mapfile printf
    pwd return shopt test time true type ulimit umask wait
""")
BUILTINS = _QUIET_BUILTINS | names(". source eval trap")

# None of these changes a file's content, which is why `mkdir` is among them.
_READ_ONLY = _QUIET_BUILTINS | names("""
    ag base64 basename bat bc cat cksum cmp column comm cut date df diff dirname du egrep env expand expr fgrep file
    fold free grep head hexdump hostname id join jq less ls lsof md5sum mkdir mktemp more nl nproc od paste pgrep
    printenv ps readlink realpath rev rg rmdir seq sha1sum sha256sum sha512sum shasum sleep stat strings tac tail tr
    tree uname uptime wc whereis which whoami xargs zcat
""")
_INTERPRETERS = SHELLS | names(". source eval trap python node perl ruby")


def of(argv: list[str], folder: str, stdin: str | None) -> Effect:
    name, arguments = known_as(argv[0]), argv[1:]
    if name in _READ_ONLY:
        return Effect()
    if name == "git":
        return git.effect(arguments, folder)
    if name == "gh":
        brings = arguments[:2] == ["pr", "checkout"]
        return Effect(brings=brings, opaque=not brings)
    if name in _INTERPRETERS:
        return interpreters.effect(name, arguments, stdin)
    if name in writers.KNOWN:
        return writers.effect(name, arguments, folder, stdin)
    return Effect(opaque=True)
