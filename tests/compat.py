"""What `make compat` does on each Python, with the package installed there. The argument is a scratch folder."""

import json
import platform
import sys
from pathlib import Path

from harness import HOOK, Project, Session

project = Project(sys.argv[1])
assert "[regression]" in project.run("demo").stdout

project.gate(project.contract("no-bug"), project.contract("at-commit", pay_at="Commit"))
project.run("install", "--host", "claude", "--host", "git")
project.run("doctor")
command = json.loads(project.read(".claude/settings.local.json"))["hooks"]["Stop"][0]["hooks"][0]["command"]
assert str(Path(HOOK).parent) in command

for resident in "01":
    agent = Session(project, resident)
    agent.command = ["/bin/sh", "-c", command.partition(" || ")[0]]  # a fallback would hide a failure
    agent.env["ONTOREF_HOOK_RESIDENT"] = resident
    assert "src/app.py:1:BUG" in agent.turn("src/app.py", "BUG\n").reason, agent.told
    agent.edit("src/app.py", f"fixed {resident}\n")
    assert agent.stop().silent, agent.told

project.sh("git commit -qam fixed")
project.write("src/app.py", "BUG\n")
assert "[new] src/app.py" in project.run("check", status=1).stdout
project.sh("git checkout src")
assert "job/at-commit" in project.sh("echo BUG > src/lib.py && git commit -qam bug", status=1).text
print(f"Python {platform.python_version()}: the demo, install, a block, its fix, check and a refused commit all work.")
