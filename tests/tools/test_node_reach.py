"""What the real jest and vitest record of each test file, and what that makes a change reach."""

import pytest
from node_projects import Project

SHOP = """\ufeff// A shop \U0001f6d2, saved by an editor on Windows.
const face = "\U0001f600\U0001f600\U0001f600\U0001f600"; export const rate = () => 2; export const fee = () => 30;
export const TABLE = build();
function build() {
  return [1];
}
export async function total(n) {
  if (n < 0) {
    return "refund";
  }
  return n * rate();
}
export function unused() {
  return "never";
}
""".replace("\n", "\r\n")


def calling(expression):
    return f"import * as shop from './shop';\ntest('it', async () => {{ await {expression}; }});"


@pytest.mark.parametrize("tool", ["vitest-3", "vitest-5", "jest-29", "jest-30"])
def test_a_change_reaches_the_files_that_used_it(tmp_path, tool):
    files = {
        "shop.js": SHOP,
        "sale.test.js": calling("shop.total(1)"),
        "refund.test.js": calling("shop.total(-1)"),
        "fee.test.js": calling("shop.fee()"),
        "reader.test.js": "test('it', () => { require('fs').readFileSync('notes.md'); });",
        "notes.md": "words",
    }
    config = {}
    if "jest" in tool:
        files["shop.js"] = SHOP.replace("export ", "") + "module.exports = { fee, total };"
        files = {
            path: text.replace("import * as shop from './shop'", "const shop = require('./shop')")
            for path, text in files.items()
        }
    project = Project(tmp_path, tool, files, maxWorkers=1, **config)
    project.record_all()
    assert project.reached("shop.js", "=> 2", "=> 3") == ["sale"]
    assert project.reached("shop.js", "=> 30", "=> 31") == ["fee"]
    assert project.reached("shop.js", '"refund"', '"credit"') == ["refund", "sale"]
    assert project.reached("shop.js", "n * rate", "n + rate") == ["sale", "refund"]
    assert project.reached("shop.js", "[1]", "[2]") == ["fee", "refund", "sale"]
    assert project.reached("shop.js", "total(n)", "total(n, m)") == ["fee", "refund", "sale"]
    assert len(project.reached("shop.js", '"never"', '"ever"')) == 1
    assert project.reached("notes.md", "words", "more") == ["reader"]
