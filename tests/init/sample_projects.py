"""A project for discovery to read: real files, with stand-ins for the tools."""

import json
import os
import subprocess

from ontoref_hooks.init.discover import Project, discover
from ontoref_hooks.terms import patterns
from ontoref_hooks.terms.patterns import Paths

RUFF = "ruff check --no-fix --no-fix-only"
PYTEST = "PYTHONPATH=src python -m pytest"
NODE_TOOLS = "eslint prettier tsc jest vitest mocha ava xo tsd biome react-scripts custom dotenv"


class Sample:
    def __init__(self, tmp_path):
        self.root = tmp_path / "my project"
        self.system = tmp_path / "bin"
        self.root.mkdir()
        self.write({".gitignore": "__pycache__\n", "README.md": ""})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(text.encode())
            path.chmod(0o755 if text.startswith("#!") else 0o644)

    def install(self, programs, folder=None):
        """Each stand-in prints where it lives and what it was given."""
        home = self.root / folder if folder else self.system
        home.mkdir(parents=True, exist_ok=True)
        for program in programs.split():
            (home / program).write_text(f'#!/bin/sh\necho "{folder or "system"}: {program}" "$@"\n')
            (home / program).chmod(0o755)

    def find(self, files=()):
        self.write(dict(files))
        paths = [path.relative_to(self.root) for path in self.root.rglob("*") if not path.is_dir()]
        tracked = [str(path) for path in paths if not {".venv", "node_modules", "vendor", ".env"} & set(path.parts)]
        self.found = discover(Project(str(self.root), tracked, str(self.system)))
        return self.found

    def runs(self, files=()):
        return [check.run for check in self.find(files).checks]

    @property
    def offered(self):
        return [check.run for check in self.found.offers]

    def check(self, id):
        return next(check for check in self.found.checks if check.id == id)

    def due(self, path):
        return {check.id for check in self.found.checks if covers(check.scope, path)}

    def run(self, id):
        path = [*(str(self.root / folder) for folder in self.found.path), str(self.system), os.defpath]
        command = ["/bin/sh", "-c", self.check(id).run]
        return subprocess.run(command, cwd=self.root, env={"PATH": ":".join(path)}, capture_output=True, text=True)

    @property
    def told(self):
        return "\n".join(f"{each.what}: {each.why}" for each in self.found.skipped)


def scripts(**by_name):
    return {"package.json": {"scripts": {name.replace("_", ":"): line for name, line in by_name.items()}}}


def covers(scope, path):
    return bool(Paths([path]).matching(patterns.compile_all(scope, ".")))
