"""With real tools, a change made in the copy alone takes effect, and the user's tree stays as it was."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from copies import CopiedProject

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = CopiedProject(tmp_path, monkeypatch)
    project.env["PATH"] = f"{TOOLS}/languages/bin:{project.env['PATH']}"
    project.env |= {"GOCACHE": str(TOOLS / "go-cache"), "GOPROXY": "off", "NO_COLOR": "1"}
    return project


def follows_the_copy(project, command, path):
    """The command passes while the file holds the number 20, and fails on 21."""
    project.update({path: project.read(path).replace("20", "21")})
    assert "21" in project.in_copy(f"! ({command})")
    project.update()
    project.in_copy(command)


@pytest.mark.parametrize(
    ("tool", "command", "header"),
    [
        ("vitest-5", "vitest run", 'import { test, expect } from "vitest"; import core from "core";'),
        ("jest-30", "jest --cacheDirectory ../jest-cache", 'const core = require("core");'),
    ],
    ids=["vitest", "jest"],
)
def test_a_node_workspace(project, tool, command, header):
    project.add(
        {
            ".gitignore": "node_modules\n",
            "package.json": "{}",
            "vitest.config.mjs": "export default {};\n",
            "core/package.json": '{"name": "core", "main": "index.js"}',
            "core/index.js": "module.exports = { rate: 20 };\n",
            "app/rate.test.js": f'{header}\ntest("rate", () => expect(core.rate).toBe(20));\n',
        }
    )
    (project.root / "node_modules").mkdir()
    for package in (TOOLS / tool / "node_modules").glob("[!.]*"):
        (project.root / "node_modules" / package.name).symlink_to(package)
    shutil.copytree(TOOLS / tool / "node_modules/.bin", project.root / "node_modules/.bin", symlinks=True)
    (project.root / "node_modules/core").symlink_to("../core")
    follows_the_copy(project, f"node_modules/.bin/{command}", "core/index.js")


def test_a_go_module_that_needs_its_neighbour(project):
    test = "func TestRate(t *testing.T) {\n\tif Rate != lib.Rate {\n\t\tt.Fatal(Rate)\n\t}\n}\n"
    project.add(
        {
            "../lib/go.mod": "module lib\n",
            "../lib/lib.go": "package lib\n\nconst Rate = 20\n",
            "go.mod": "module shop\n\ngo 1.22\n\nrequire lib v0.0.0\n\nreplace lib => ../lib\n",
            "shop.go": "package shop\n\nconst Rate = 20\n",
            "shop_test.go": f'package shop\n\nimport (\n\t"lib"\n\t"testing"\n)\n\n{test}',
        }
    )
    follows_the_copy(project, "go test -vet=off ./...", "shop.go")


def test_the_finder_of_an_editable_install_by_setuptools(project):
    finder = "from setuptools.command.editable_wheel import _finder_template as t; import sys;"
    finder += "print(t('__editable__.shop', {'shop': sys.argv[1]}, {}))"
    project.add({"lib/__init__.py": "", "lib/rate.py": "RATE = 20\n", "lib/added.py": ""})
    project.sh(f"{sys.executable} -m venv --without-pip ../venv")
    packages = next((project.scratch / "venv").glob("lib/*/site-packages"))
    text = project.sh(f"{TOOLS}/python/bin/python -c \"{finder}\" '{project.root}/lib'").stdout
    (packages / "__editable___shop_finder.py").write_text(text)
    (packages / "shop.pth").write_text("import __editable___shop_finder; __editable___shop_finder.install()\n")
    python = os.path.join(project.scratch, "venv/bin/python")
    follows_the_copy(project, f"{python} -c 'from shop.rate import RATE; assert RATE == 20, RATE'", "lib/rate.py")
    project.update({"lib/added.py": None})
    assert "No module named" in project.in_copy(f"{python} -c 'import shop.added'", status=1)
