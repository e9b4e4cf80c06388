"""The arguments of `go test`."""

import re
from collections.abc import Iterable, Sequence
from typing import Self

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
                # As Go reads them, no package comes after a flag that it does not know.
                (arguments.for_binary or arguments.packages).append(word)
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

    def flags_matching(self, names: str) -> list[str]:
        return [flag for flag in self.flags if re.fullmatch(names, _name_of(flag))]

    def flags_without(self, names: str) -> list[str]:
        return [flag for flag in self.flags if not re.fullmatch(names, _name_of(flag))]


def _name_of(flag: str) -> str:
    return flag.lstrip("-").removeprefix("test.").partition("=")[0]


def pattern_for(names: Iterable[str]) -> str:
    """Return the value of `-run` or `-skip` that matches just these tests."""
    return f"^({'|'.join(dict.fromkeys(names))})$"
