"""What the real jest and vitest record of each test file, and what that makes a change reach."""

import json
import socket

import pytest
from node_projects import Project, statuses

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


IMPORT = "import * as shop from './shop';"


def calling(expression):
    return f"{IMPORT}\ntest('it', async () => {{ await {expression}; }});"


@pytest.mark.parametrize("tool", ["vitest-2", "vitest-3", "vitest-5", "jest-29", "jest-30"])
def test_a_change_reaches_the_files_that_used_it(tmp_path, tool):
    files = {
        "shop.js": SHOP,
        "sale.test.js": calling("shop.total(1)"),
        "refund.test.js": calling("shop.total(-1)"),
        "fee.test.js": calling("shop.fee()"),
        "reader.test.js": "test('it', () => { require('fs').readFileSync('notes.md'); });",
        "notes.md": "words",
    }
    if "jest" in tool:
        files = {path: text.replace(IMPORT, "const shop = require('./shop');") for path, text in files.items()}
        files["shop.js"] = SHOP.replace("export ", "") + "module.exports = { fee, total };"
    project = Project(tmp_path, tool, files, maxWorkers=1)
    project.record_all()
    assert project.reached("shop.js", "=> 2", "=> 3") == ["sale"]
    assert project.reached("shop.js", "=> 30", "=> 31") == ["fee"]
    assert project.reached("shop.js", '"refund"', '"credit"') == ["refund", "sale"]
    assert project.reached("shop.js", "n * rate", "n + rate") == ["sale", "refund"]
    assert project.reached("shop.js", "[1]", "[2]") == ["fee", "refund", "sale"]
    assert project.reached("shop.js", "total(n)", "total(n, m)") == ["fee", "refund", "sale"]
    assert len(project.reached("shop.js", '"never"', '"ever"')) == 1
    assert project.reached("notes.md", "words", "more") == ["reader"]


def test_typescript_under_jest_with_a_program_that_a_test_starts(tmp_path):
    declared = "declare const test: any, require: any;"
    options = {"module": "commonjs", "types": [], "lib": ["es5"], "skipLibCheck": True, "paths": {"@/*": ["./*"]}}
    files = {
        "tsconfig.json": json.dumps({"compilerOptions": options}),
        "bill.ts": "export type Bill = { net: number };",
        "sums.ts": "export const twice = (n: number) => n * 2;\nexport const half = (n: number) => n / 2;",
        "bin.ts": "export const answer: number = 42;",
        "bill.test.ts": f"import type {{ Bill }} from './bill'; {declared} test('typed', (): Bill | void => {{}});",
        "twice.test.ts": f"import {{ twice }} from '@/sums'; {declared} test('twice', () => void twice(1));",
        "half.test.ts": f"import {{ half }} from '@/sums'; {declared} test('half', () => void half(1));",
        "start.test.ts": f"export {{}}; {declared} "
        "test('starts', () => void require('child_process').execSync('node_modules/.bin/ts-node -T bin.ts'));",
    }
    aliases = {"^@/(.*)": "<rootDir>/$1"}
    run = "node node_modules/jest/bin/jest.js -i"
    project = Project(tmp_path, "ts-jest", files, run, preset="ts-jest", moduleNameMapper=aliases)
    assert set(statuses(project.record_all()).values()) == {"passed"}
    assert set(project.reached("bill.ts", "net", "gross")) == {"bill", "start"}
    assert project.reached("sums.ts", "n * 2", "n + 2") == ["twice", "start"]
    assert project.reached("bin.ts", "42", "43") == ["start"]


def test_a_workspace_build_and_a_server_of_someone_elses(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connections = f"""
            import net from "node:net";
            const connect = (port) => new Promise((done) => net.connect(port, "127.0.0.1", done).unref());
            test("connects", async () => {{
              const own = net.createServer().unref();
              await new Promise((done) => own.listen(0, "127.0.0.1", done));
              await connect(own.address().port);
              await connect({port});
            }});
        """
        files = {
            "rates/package.json": '{"name": "rates", "type": "module", "main": "dist/index.js"}',
            "rates/src/index.ts": "export const rate = () => 2;",
            "rates/dist/index.js": "export const rate = () => 2;",
            "till.test.js": "import { rate } from 'rates'; test('rate', () => expect(rate()).toBe(2));",
            "server.test.js": connections,
        }
        project = Project(tmp_path, "vitest-5", files)
        (project.root / "node_modules/rates").symlink_to("../rates")
        assert project.record_all().connections == [f"127.0.0.1:{port}"]
    assert project.reached("rates/src/index.ts", "2", "3") == ["till"]
