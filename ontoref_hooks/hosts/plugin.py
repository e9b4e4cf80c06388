"""Claude Code's `mcp_tool` handlers, by which the plugin sends prompts and tool events.

Such a handler names each field that it passes on. Every value arrives as a string: an object as JSON, and a missing
one as "".
"""

import json
from contextlib import suppress
from typing import Any

HOST = "claude"
_OBJECTS = ("tool_input", "tool_response")


def payload(arguments: dict[str, Any]) -> dict[str, Any]:
    """The event as a command would have been given it."""
    found = {name: value for name, value in arguments.items() if value != ""}
    for name in _OBJECTS:
        with suppress(KeyError, TypeError, ValueError, RecursionError):
            found[name] = json.loads(found[name])
    return found


def prompt_in(arguments: dict[str, Any]) -> tuple[str, str] | None:
    """Of a prompt: its session and its id."""
    if arguments.get("hook_event_name") != "UserPromptSubmit":
        return None
    return str(arguments.get("session_id", "")), str(arguments.get("prompt_id", ""))
