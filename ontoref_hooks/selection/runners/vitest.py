"""vitest, by its import graph. attach/vitest.cjs is the part that runs within it."""

from collections.abc import Sequence

from ..model import Suite
from .attach import node

test_files = node.test_files
choose = node.choose
run = node.run


def command(suite: Suite, tests: Sequence[str]) -> str:
    return node.command(suite, ("npx", "vitest", "run"), tests)
