"""Draw blocked-turn.png and report.png from real output. It needs Chromium, and the clients of tests/e2e/prepare.sh:

    .venv/bin/pip install pyte && .venv/bin/python docs/pictures.py

Only the model is scripted. Claude Code runs as in the tests: with loopback alone, a scratch home and a dummy key.
"""

import html
import json
import os
import re
import select
import subprocess
import sys
import tempfile
import termios
import threading
import time
from itertools import groupby
from pathlib import Path

DOCS = Path(__file__).resolve().parent
sys.path[:0] = [str(DOCS.parent / "tests"), str(DOCS.parent / "tests/e2e")]  # isolating empties the environment

import drive  # noqa: E402
import pyte  # noqa: E402
from harness import Project  # noqa: E402
from metered import Metered  # noqa: E402
from models import Model  # noqa: E402

ROWS, COLUMNS = 70, 112
PROMPT = "Put the condition for paid shipping first."
BEFORE, BUG, REPAIR = "0 if total >= 50 else 5", "5 if total <= 50 else 0", "5 if total < 50 else 0"
LAST_WORDS = "An order of exactly 50 ships free again."


def gated_shop(scratch):
    """The tutorial's project, after its first two steps."""
    project = Project(scratch)
    steps = re.findall(r"```sh\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL)
    project.sh("".join(steps[:2]), cwd=project.home)
    project.root = project.home / "shop"
    project.commit()
    return project


def is_repaired(project):
    return project.json("status")["last_block"]["end"] == "repaired"


def blocked_turn(project):
    """Claude Code's screen, once it has been blocked and has made the repair."""
    file = {"file_path": str(project.root / "shipping.py")}
    steps = [
        {"tool": "Read", "input": file},
        {"tool": "Edit", "input": file | {"old_string": BEFORE, "new_string": BUG}},
        {"say": "Done. It behaves as before."},
        {"tool": "Edit", "input": file | {"old_string": BUG, "new_string": REPAIR}},
        {"say": LAST_WORDS},
    ]
    model = Model("claude", steps)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    _, env = drive.configure("claude", project.home, project.root, f"http://127.0.0.1:{model.server_port}")
    welcomed = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(project.root): {"hasTrustDialogAccepted": True}},
    }
    (project.home / ".claude.json").write_text(json.dumps(welcomed))
    env |= project.env | {"TMPDIR": str(project.scratch), "TERM": "xterm-256color", "COLORTERM": "truecolor"}

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    command = [drive.program("claude"), PROMPT, "--allowedTools", "Edit", "--permission-mode", "default"]
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    screen = pyte.Screen(COLUMNS, ROWS)
    stream, give_up = pyte.ByteStream(screen), time.monotonic() + 150
    with subprocess.Popen(command, cwd=project.root, env=env, start_new_session=True, **terminal) as client:
        try:
            while not (any(LAST_WORDS in line for line in screen.display) and is_repaired(project)):
                assert time.monotonic() < give_up, "\n".join(screen.display)
                while select.select([ours], [], [], 0.05)[0]:
                    stream.feed(re.sub(rb"\x1b\[[<>][\d;]*[a-z]", b"", os.read(ours, 65536)))  # pyte misreads these
        finally:
            client.terminate()
    return screen


def draw_screen(project, screen):
    first, last = (next(n for n, line in enumerate(screen.display) if text in line) for text in (PROMPT, LAST_WORDS))
    assert str(project.scratch) not in "".join(screen.display[first : last + 1])

    def span(look, cells):
        fg, bg = (f"#{colour}" if re.fullmatch("[0-9a-f]{6}", colour) else colour for colour in look[:2])
        text = "".join(f"<i>{html.escape(cell.data)}</i>" for cell in cells).replace("⎿", "└")  # the font lacks it
        return f'<span style="color:{fg};background:{bg};font-weight:{700 if look[2] else 400}">{text}</span>'

    rows = ([screen.buffer[y][x] for x in range(COLUMNS)] for y in range(first, last + 1))
    lines = ["".join(span(*run) for run in groupby(row, lambda c: (c.fg, c.bg, c.bold))) for row in rows]
    style = "body{margin:16px;background:#1b1b1f;color:#e6e6e6}pre{font:13px/17px 'DejaVu Sans Mono'}"
    style += "i{display:inline-block;width:8px;font-style:normal}"
    page = project.scratch / "screen.html"
    page.write_text(f"<meta charset=utf-8><style>{style}</style><pre>{chr(10).join(lines)}</pre>")
    photograph(project, page, "blocked-turn.png", 8 * COLUMNS + 32, 17 * len(lines) + 32)


def draw_report(project):
    agent = Metered(project)
    for turn, limit in enumerate([">= 50", "> 49", "> 50", ">= 49.5", ">= 50.0", "> 49.9", "> 55", ">= 50"]):
        agent.prompt()
        agent.respond(4000 + turn * 7919 % 11_000, 900, calls=1)
        for condition in (limit, f">= 50 - {turn} * 0"):
            text = re.sub("return .* else .*", f"return 0 if total {condition} else 5", project.read("shipping.py"))
            agent.edit("shipping.py", text)
            if not agent.stop().blocked:
                break
    agent.send("SessionEnd")
    project.run("report", "--html", project.scratch / "report.html")
    photograph(project, project.scratch / "report.html", "report.png", 1000, 454)


def photograph(project, page, name, width, height):
    browser = f"chromium --headless --no-sandbox --hide-scrollbars --force-device-scale-factor=1.5 {page.as_uri()}"
    project.sh(f"{browser} --window-size={width},{height} --screenshot='{DOCS / name}'")


if __name__ == "__main__":
    drive.isolate()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        shop = gated_shop(scratch)
        draw_screen(shop, blocked_turn(shop))
        draw_report(shop)
