"""unittest and Django's test command, by the functions that each test enters."""

from collections.abc import Sequence
from itertools import pairwise

from ..model import Suite, file_of
from ..python import commands
from ..python.choosing import choose, test_files, unrecorded
from ..python.launching import run

__all__ = ["choose", "command", "run", "test_files", "unrecorded"]


def command(suite: Suite, tests: Sequence[str]) -> str:
    usual = "python manage.py test" if (suite.folder / "manage.py").exists() else "python -m unittest"
    call = commands.invocation(suite, r"unittest|(?:manage\.py|django|django-admin)\s+test", usual)
    folders, names = zip(*(_dotted(call.path(suite, file_of(test)), test) for test in tests), strict=True)
    if "discover" in call.arguments:  # its options say where the tests are imported from, so they stay
        return call.text([*call.arguments, *(word for name in names for word in ("-k", f"*{name}"))])
    pairs = pairwise(["", *call.arguments])
    settings = [word for before, word in pairs if word.startswith("--settings") or before == "--settings"]
    return call.text([*settings, *dict.fromkeys(map(str.__add__, folders, names))])


def _dotted(path: str, test: str) -> tuple[str, str]:
    """As `folder.` and `module.Class.test`. A doctest has no such name, so its module stands for it."""
    *folders, module = path.removesuffix(".py").split("/")
    inner = test.split("::")[1:]
    return "".join(f"{folder}." for folder in folders), ".".join([module, *inner] if len(inner) > 1 else [module])
