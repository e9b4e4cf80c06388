"""Which test file comes first, with no record of reach."""

import pytest
from toy_runner import Project

from ontoref_hooks import suites
from ontoref_hooks.suites.model import Edit

TESTS = ["tests/alpha.test.ts", "tests/error.test.ts", "tests/fi.test.ts", "tests/sv.test.ts"]
SWEDISH, FINNISH = 'export * from "./sv.js";\n', "export * from '../locales/fi';\n"
FUNCTION = "export function roundPrice(n) {{\n\n\n\n\n  return {};\n}}\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "first"),
    [
        ("src/sv.ts", "1\n", "2\n", "tests/sv.test.ts"),
        ("src/errors.ts", "1\n", "2\n", "tests/error.test.ts"),
        ("src/index.ts", FINNISH + SWEDISH, FINNISH, "tests/sv.test.ts"),
        ("src/index.ts", SWEDISH, FINNISH + SWEDISH, "tests/fi.test.ts"),
        ("src/util.ts", FUNCTION.format(1), FUNCTION.format(2), "tests/zoo.test.ts"),
    ],
    ids=["the same name", "a plural", "an import that went", "an import that came", "a function's name"],
)
def test_the_file_that_is_most_like_the_change_comes_first(tmp_path, path, before, after, first):
    project = Project(tmp_path / "project")
    project.write({**dict.fromkeys(TESTS, "test();\n"), "tests/zoo.test.ts": "roundPrice(1);\n", path: after})
    choice = suites.choose(project.runner, project.suite, [Edit(path, before.encode())])
    assert choice.targets[0] == first and len(choice.targets) == 5 and choice.seconds is None
