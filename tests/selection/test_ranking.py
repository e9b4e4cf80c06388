"""Which test file comes first, with no record of reach."""

import pytest

from ontoref_hooks.selection.model import Edit, Suite
from ontoref_hooks.selection.runners.attach import ranking

TESTS = ["test/alpha.test.ts", "test/error.test.ts", "test/fi.test.ts", "test/sv.test.ts"]
SWEDISH, FINNISH = 'export * from "./sv.js";\n', "export * from '../locales/fi';\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "first"),
    [
        ("src/sv.ts", "1\n", "2\n", "test/sv.test.ts"),
        ("src/errors.ts", "1\n", "2\n", "test/error.test.ts"),
        ("src/index.ts", FINNISH + SWEDISH, FINNISH, "test/sv.test.ts"),
        ("src/index.ts", SWEDISH, FINNISH + SWEDISH, "test/fi.test.ts"),
    ],
    ids=["the same name", "a plural", "an import that went", "an import that came"],
)
def test_the_file_named_after_what_changed_comes_first(tmp_path, path, before, after, first):
    for file, text in {**dict.fromkeys(TESTS, "test();\n"), path: after}.items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(text)
    suite = Suite("vitest", "vitest run", tmp_path, tmp_path, {}, [*TESTS, path], tmp_path / "record", tmp_path)

    assert ranking.best_first(suite, TESTS, [Edit(path, before.encode())])[0] == first
