"""OpenCode. It has plugins and no hooks, so `install` writes a plugin: opencode.js, with our commands filled in."""

import re
from pathlib import Path

from ..base import codec
from .base import NAME, Host, HostSettings
from .dialect import Payload, events_except, names

_TABLE = re.compile(r"^const settings = (\{\}|\{.*?^\})", re.MULTILINE | re.DOTALL)


class OpenCode(Host):
    name = "opencode"
    title = "OpenCode"
    events = events_except("PostToolUseFailure", "PostCompact", "SessionEnd")
    reaches_agent = ("session-start", "prompt", "after-tool")
    can_ask = False
    shells = ("bash",)
    editors = names("write edit apply_patch")
    harmless = names("glob grep list lsp question read skill task todowrite webfetch websearch")
    other_writers = (".*_.*",)  # SERVER_TOOL, from MCP
    path_keys = ("filePath",)
    patch_key = "patchText"
    folder_key = "workdir"

    shell_variables = ("OPENCODE",)
    next_step = "Start `opencode` here."
    project_file = f".opencode/plugins/{NAME}.js"
    user_file = f"opencode/plugins/{NAME}.js"
    home = "~/.config"
    home_variable = "XDG_CONFIG_HOME"
    blank = {"version": 1}
    groups_handlers = deduplicates_commands = False

    def shows_exit_zero(self, payload: Payload) -> bool:
        return payload.get("exit_code") == 0

    def json_in(self, text: str) -> str:
        if table := _TABLE.search(text):
            return table[1]
        return text

    def text_with(self, text: str, settings: HostSettings, indent: str) -> str:
        plugin = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
        return _TABLE.sub(lambda _: f"const settings = {codec.indented(settings)}", plugin)
