"""jest 29 and 30. node/inside/jest.cjs is the part that runs within it."""

from .node.runner import NodeRunner


class Jest(NodeRunner):
    name = "jest"
    programs = ("jest", "jest.js")
    file_options = ("--runTestsByPath",)


RUNNER = Jest()
