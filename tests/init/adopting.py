"""Projects for `init` to adopt. Small scripts stand in for the tools."""

import json
import os
import pty
import subprocess
import tomllib

from harness import HOOK, NO_BUG

SOW = ".ontoref/sows/checks.toml"
SETTINGS = ".claude/settings.local.json"


def tool(project, path, body=NO_BUG):
    """A program whose runs `project.ran` tells of."""
    project.write(path, f"#!/bin/sh\necho {os.path.basename(path)} >> {project.tally}\n{body}\n").chmod(0o755)


def python(project, body=NO_BUG):
    """A project whose one check is flake8, which only its virtual environment has."""
    project.write(".gitignore", ".venv\n")
    project.write(".flake8", "[flake8]\n")
    tool(project, ".venv/bin/flake8", body)
    project.commit()


def node(project, scripts, **tools):
    project.write(".gitignore", "node_modules\n")
    project.write("src/app.js", "fine\n")
    project.write("package.json", json.dumps({"scripts": scripts}))
    for name, body in tools.items():
        tool(project, f"node_modules/.bin/{name}", body)
    project.commit()


def init(project, *arguments, **options):
    return project.run("init", "--yes", *arguments, **options).text


def contracts(project):
    return {contract["id"]: contract for contract in tomllib.loads(project.read(SOW)).get("contracts", [])}


def moments(project):
    return {id: contract["pay_at"] for id, contract in contracts(project).items()}


def answering(project, keys):
    """`init` on a terminal."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, keys)
    done = subprocess.run([HOOK, "init"], cwd=project.root, env=project.env, stdin=terminal, capture_output=True)
    os.close(keyboard)
    os.close(terminal)
    return done


def marks(project):
    """What git sees, beside the terms and the hosts' settings."""
    lines = project.sh("git status --porcelain -uall").stdout.splitlines()
    return [line for line in lines if not line[3:].startswith((".ontoref/", ".claude/"))]
