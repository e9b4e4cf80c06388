"""Events for the tests of the dialects. Those in fixtures/events were recorded from the real clients."""

import json

from harness import SOURCE


def recorded(host, name, **fields):
    return json.loads((SOURCE / f"tests/fixtures/events/{host.name}/{name}.json").read_text()) | fields


def made(host, kind, **fields):
    return {"hook_event_name": host.event(kind), "session_id": "s", "cwd": "/no/such"} | fields


def call(host, tool, arguments, kind="before-tool", **fields):
    return host.parse(made(host, kind, tool_name=tool, tool_input=arguments, **fields))


def denial(event_name):
    specific = {"hookEventName": event_name, "permissionDecision": "deny", "permissionDecisionReason": "why"}
    return {"hookSpecificOutput": specific}
