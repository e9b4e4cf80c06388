"""The arguments of `go test`, and the packages that they name, as `go list` tells them."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

_TAKES_A_VALUE = re.compile(
    r"C|asmflags|bench(time)?|\w*profile\w*|buildmode|compiler|count|cover(mode|pkg)|cpu|exec|fuzz\w*|gc(cgo)?flags"
    r"|installsuffix|ldflags|list|mod(file)?|o|outputdir|overlay|p|parallel|pgo|pkgdir|run|shuffle|skip|tags|timeout"
    r"|toolexec|vet|trace"
)
_TAKES_NO_VALUE = re.compile(
    r"a|artifacts|asan|benchmem|buildvcs|c|cover|failfast|fullpath|h|help|json|linkshared|modcacherw|msan|n|race|short"
    r"|trimpath|v|work|x"
)
_FLAGS_THAT_PICK_FILES = "tags|mod|modfile|overlay|race|msan|asan|compiler"
_FIELDS = (
    "ImportPath,Dir,Standard,Match,ForTest,Imports,Deps,Error,DepsErrors,"
    "GoFiles,TestGoFiles,XTestGoFiles,TestImports,XTestImports,EmbedFiles"
)
_PACKAGE = re.compile(r"^\{$.*?^\}$", re.MULTILINE | re.DOTALL)
_TEST_IN_MAIN = re.compile(r'^\t\{"((?:Test|Fuzz|Example)\w*)", _x?test\.', re.MULTILINE)
# A test that imports one of these can use source files that it does not import.
_READS_SOURCE = {"os/exec", "go/parser", "go/build", "golang.org/x/tools/go/packages"}


class GoArguments(Struct, frozen=True):
    flags: list[str]  # Go's own, each as one word
    packages: list[str]
    for_binary: list[str]  # flags that the tests define, and all that follows `-args`

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        arguments = cls([], [], [])
        rest = iter(words)
        for word in rest:
            name = _name_of(word)
            if not word.startswith("-"):
                if arguments.for_binary:  # Go takes no word for a package after a flag that it does not know.
                    arguments.for_binary.append(word)
                else:
                    arguments.packages.append(word)
            elif name in ("args", ""):
                arguments.for_binary.extend([word, *rest])
            elif _TAKES_A_VALUE.fullmatch(name) and "=" not in word:
                arguments.flags.append(f"{word}={next(rest, '')}")
            elif _TAKES_A_VALUE.fullmatch(name) or _TAKES_NO_VALUE.fullmatch(name):
                arguments.flags.append(word)
            else:
                arguments.for_binary.append(word)
        return arguments

    def value(self, name: str) -> str | None:
        """Return the last value that a flag is given, which is "true" for one that stands alone."""
        for flag in reversed(self.flags):
            if _name_of(flag) == name:
                _, equals, value = flag.partition("=")
                return value if equals else "true"
        return None

    def flags_matching(self, pattern: str) -> list[str]:
        return [flag for flag in self.flags if re.fullmatch(pattern, _name_of(flag))]

    def flags_without(self, pattern: str) -> list[str]:
        return [flag for flag in self.flags if not re.fullmatch(pattern, _name_of(flag))]


def _name_of(flag: str) -> str:
    return flag.lstrip("-").removeprefix("test.").partition("=")[0]


def pattern_for(names: Iterable[str]) -> str:
    """Return the value of `-run` or `-skip` that matches just these tests."""
    return f"^({'|'.join(dict.fromkeys(names))})$"


class CannotList(Exception):
    """Go could not read the module. The message is Go's."""


class GoPackage(Struct, rename="pascal"):
    """One package in the output of `go list -json`."""

    import_path: str
    dir: str = ""
    standard: bool = False
    match: list[str] = []
    for_test: str = ""
    imports: list[str] = []
    deps: list[str] = []
    error: dict[str, object] = {}
    deps_errors: list[object] = []
    go_files: list[str] = []
    test_go_files: list[str] = []
    x_test_go_files: list[str] = []
    test_imports: list[str] = []
    x_test_imports: list[str] = []
    embed_files: list[str] = []


class PackageListing:
    """The packages that a `go test` command names, with all that they and their tests import."""

    def __init__(self, go: str, arguments: GoArguments) -> None:
        flags = arguments.flags_matching(_FLAGS_THAT_PICK_FILES)
        argv = [go, "list", "-e", "-test", "-deps", f"-json={_FIELDS}", *flags, *arguments.packages]
        done = subprocess.run(argv, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            raise CannotList(done.stderr)
        packages = [msgspec.json.decode(text, type=GoPackage) for text in _PACKAGE.findall(done.stdout)]
        self._packages = {package.import_path: package for package in packages}
        self._matched = [package for package in packages if package.match and not package.for_test]

    def tested(self) -> list[GoPackage]:
        """Return the packages that the command names and that have tests under its build tags."""
        return [package for package in self._matched if package.test_go_files or package.x_test_go_files]

    def untested(self) -> list[GoPackage]:
        """Return the packages that the command names only to have them compiled."""
        with_tests = {package.import_path for package in self.tested()}
        return [package for package in self._matched if package.dir and package.import_path not in with_tests]

    def tests_of(self, package: GoPackage) -> list[str]:
        """Return the names of a package's tests, in Go's order, from the `main` that Go has generated for them."""
        binary = self._packages.get(f"{package.import_path}.test")
        if binary is None or not binary.go_files:
            return []
        main = Path(binary.dir, binary.go_files[0])
        if not main.is_file():  # the package cannot be built
            return []
        return list(dict.fromkeys(_TEST_IN_MAIN.findall(main.read_text(encoding="utf-8"))))

    def is_reached(self, package: GoPackage, changed: Sequence[str]) -> bool:
        """Tell whether a package may use one of these files, whose paths are absolute. They may have been deleted."""
        if not all(map(_is_plain_source, changed)):
            return True
        built = self._packages.get(f"{package.import_path}.test", package)
        if built.error or built.deps_errors or package.error or package.deps_errors:
            return True
        used = [package, *(self._packages[name] for name in built.deps if name in self._packages)]
        used = [each for each in used if not each.standard]
        if _may_read_source(package, used):
            return True
        folders = {each.dir for each in used}
        embedded = {os.path.join(each.dir, file) for each in used for file in each.embed_files}
        for path in changed:
            if path in embedded or os.path.dirname(path) == package.dir:
                return True
            if os.path.dirname(path) in folders and not path.endswith("_test.go"):
                return True
        return False


def _is_plain_source(path: str) -> bool:
    """Tell whether a file is Go source that only its own package uses.

    Any other file, such as go.mod, a C header or a golden file, may be used from any package.
    """
    return path.endswith(".go") and "testdata" not in path.split("/")


def _may_read_source(package: GoPackage, used: Sequence[GoPackage]) -> bool:
    """Tell whether a package's tests, or the helpers that they use, can build a program or parse Go files."""
    imports = {*package.test_imports, *package.x_test_imports}
    for helper in used:
        is_downloaded = "@" in helper.dir  # the folders of the module cache are named MODULE@VERSION
        if "testing" in helper.imports and not helper.for_test and not is_downloaded:
            imports.update(helper.imports)
    return not imports.isdisjoint(_READS_SOURCE)
