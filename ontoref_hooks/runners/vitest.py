"""vitest 2.1 to 5. node/inside/vitest.cjs is the part that runs within it."""

from .node.runner import NodeRunner


class Vitest(NodeRunner):
    name = "vitest"
    programs = ("vitest", "vitest.mjs")


RUNNER = Vitest()
