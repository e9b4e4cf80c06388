"""The ways by which Claude Code's events reach the hook."""

import itertools
import json
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from . import stage

Way = Literal["local", "project", "script", "plugin"]  # the first two are scopes of `install`
Handler = dict[str, Any]


def handlers(way: Way, product: stage.Product, root: Path) -> dict[str, Handler]:
    """By event. A command is given as its `argv`."""
    files = {"local": root / ".claude/settings.local.json", "project": root / ".claude/settings.json"}
    hooks = json.loads(files.get(way, product.source / "hooks/hooks.json").read_text())["hooks"]
    found = {event: groups[0]["hooks"][0] for event, groups in hooks.items()}
    if way == "script":
        return {event: {"argv": [str(product.hook), "handle"]} for event in found}
    for handler in found.values():
        if "args" in handler:
            program = handler["command"].replace("${CLAUDE_PLUGIN_ROOT}", str(product.source))
            handler["argv"] = [program, *handler["args"]]
        elif "command" in handler:
            handler["argv"] = ["/bin/sh", "-c", handler["command"]]
    return found


class Server:
    """The plugin's MCP server, spoken to over stdio."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process, self._ids = process, itertools.count()

    @classmethod
    def start(cls, product: stage.Product, root: Path, env: Mapping[str, str]) -> "Server":
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = cls(subprocess.Popen([product.source / "hooks/serve"], cwd=root, env=env, text=True, **pipes))
        server._ask("initialize", protocolVersion="2025-06-18")
        return server

    def close(self) -> None:
        self.process.communicate()

    def call(self, handler: Handler, event: Mapping[str, object]) -> stage.Timed:
        """From before the request is written until its answer has been read."""
        values = {name: event.get(name, "") for name in handler["input"]}
        arguments = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
        began = time.perf_counter()
        result = self._ask("tools/call", name=handler["tool"], arguments=arguments)
        return stage.Timed(time.perf_counter() - began, 0, result["content"][0]["text"])

    def _ask(self, method: str, **params: object) -> dict[str, Any]:
        message = {"method": method, "params": params, "jsonrpc": "2.0", "id": next(self._ids)}
        self.process.stdin.write(json.dumps(message, separators=(",", ":")) + "\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())["result"]
