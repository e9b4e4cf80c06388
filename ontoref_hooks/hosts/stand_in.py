"""A host's side of the exchange, for the commands that play one: `demo` and `doctor`."""

from .base import Host
from .dialect import Payload, text
from .events import Decision, Event, Reply

_PERMISSIONS: dict[str, Decision] = {"deny": "deny", "ask": "ask"}


def payload(host: Host, event: Event) -> Payload:
    """What `Host.parse` reads as this event."""
    fields: Payload = {
        "hook_event_name": host.event(event.kind),
        "session_id": event.session,
        "cwd": event.cwd,
        "transcript_path": event.transcript,
        host.prompt_id_key: event.prompt_id,
        "prompt" if event.kind == "prompt" else host.closing_message_key: event.text,
        "tool_use_id": event.call,
    }
    if event.paths:
        return fields | {"tool_name": host.editors[0], "tool_input": {host.path_keys[0]: event.paths[0]}}
    if event.command:
        return fields | {"tool_name": host.shells[0], "tool_input": {"command": event.command}}
    return fields | {"tool_name": event.tool_name}


def environment(root: str) -> dict[str, str]:
    """What most hosts add to a hook's. A command that was written by hand may rely on it."""
    return {"CLAUDE_PROJECT_DIR": root}


def reply(answer: Payload) -> Reply:
    """What the default host makes of the hook's answer."""
    specific = answer.get("hookSpecificOutput")
    decision = "block" if answer.get("decision") else _PERMISSIONS.get(text(specific, "permissionDecision"), "allow")
    return Reply(
        decision="halt" if answer.get("continue") is False else decision,
        reason=text(answer, "reason") or text(answer, "stopReason") or text(specific, "permissionDecisionReason"),
        to_user=text(answer, "systemMessage"),
        to_agent=text(specific, "additionalContext"),
    )
