"""unittest and Django's test command, by the functions that each test enters."""

from collections.abc import Sequence
from itertools import pairwise

from ontoref_hooks.selection.model import Suite
from ontoref_hooks.selection.python import commands
from ontoref_hooks.selection.python.choosing import choose, test_files, unrecorded
from ontoref_hooks.selection.python.launching import run

__all__ = ["choose", "command", "run", "test_files", "unrecorded"]


def command(suite: Suite, tests: Sequence[str]) -> str:
    start, rest = commands.split_at(suite, ["unittest", "test"]) or (["make"], [])
    if not any(word == "unittest" or "manage.py" in word or "django" in word for word in start):
        django = (suite.folder / "manage.py").exists()
        start, rest = ["python", "manage.py", "test"] if django else ["python", "-m", "unittest"], []
    if "discover" in rest:  # its options say where the tests are imported from, so they stay
        patterns = [word for test in tests for word in ("-k", "*" + _dotted(suite, test).rpartition("/")[2])]
        return commands.pasteable(suite, [*start, *rest, *patterns])
    settings = [
        word for before, word in pairwise(["", *rest]) if word.startswith("--settings") or before == "--settings"
    ]
    return commands.pasteable(
        suite, [*start, *settings, *dict.fromkeys(_dotted(suite, t).replace("/", ".") for t in tests)]
    )


def _dotted(suite: Suite, test: str) -> str:
    """As `folder.folder/module.Class.test`. A doctest has no such name, so its module stands for it."""
    file, _, name = test.partition("::")
    folder, _, module = commands.from_folder(suite, file).removesuffix(".py").rpartition("/")
    inner = [module, *name.split("::")] if "::" in name else [module]
    return f"{folder.replace('/', '.')}/{'.'.join(inner)}".lstrip("/")
