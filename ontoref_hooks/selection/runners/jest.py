"""jest, by its import graph. attach/jest.cjs is the part that runs within it."""

from collections.abc import Sequence

from ontoref_hooks.selection.model import Suite
from ontoref_hooks.selection.runners.attach import node

test_files = node.test_files
choose = node.choose
run = node.run


def command(suite: Suite, tests: Sequence[str]) -> str:
    return node.command(suite, ("npx", "jest", "--runTestsByPath"), tests)
