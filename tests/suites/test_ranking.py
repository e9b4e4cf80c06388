"""Which tests come first."""

import pytest
from toy_runner import Project

from ontoref_hooks import suites
from ontoref_hooks.suites.model import Candidate, Edit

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


def test_a_slow_test_goes_last_unless_it_is_among_the_likeliest(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    odds = {"likeliest": 1, "likely": 0.1, "unlikely": 1e-6}
    steps = {"likeliest": "claims:20", "likely": "claims:20"}
    project.write({"tests/a": "".join(f"{name} {steps.get(name, '')}\n" for name in odds), "code": "2\n"})
    suites.run_as_written(project.runner, project.suite, content="before")
    candidates = [Candidate(f"tests/a::{name}", chance) for name, chance in odds.items()]
    monkeypatch.setattr(project.runner, "reached", lambda *_: [*candidates, Candidate("tests/a", 0.6)])

    targets = suites.choose(project.runner, project.suite, [Edit("code", b"1\n")]).targets

    assert targets[:2] == ["tests/a::likeliest", "tests/a::unlikely"]
    assert set(targets[2:]) == {"tests/a::likely", "tests/a"}
