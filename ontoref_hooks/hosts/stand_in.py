"""Makes payloads and reads replies as a host would, for `demo`, `doctor` and the resident's rehearsal."""

from .base import Host
from .dialect import Payload, text
from .events import Decision, Event, Reply

_PERMISSIONS: dict[str, Decision] = {"deny": "deny", "ask": "ask"}


def payload(host: Host, event: Event) -> Payload:
    """Return a payload that `Host.parse` reads as this event."""
    text_key = "prompt" if event.kind == "prompt" else host.closing_message_key
    fields: Payload = {
        "hook_event_name": host.event(event.kind),
        "session_id": event.session,
        "cwd": event.cwd,
        "transcript_path": event.transcript,
        host.prompt_id_key: event.prompt_id,
        text_key: event.text,
        "tool_use_id": event.call,
    }
    if event.paths:
        return fields | {"tool_name": host.editors[0], "tool_input": {host.path_keys[0]: event.paths[0]}}
    if event.command:
        return fields | {"tool_name": host.shells[0], "tool_input": {"command": event.command}}
    return fields | {"tool_name": event.tool_name}


def environment(root: str) -> dict[str, str]:
    """Return the variables that most hosts give a hook. A command that was written by hand may rely on them."""
    return {"CLAUDE_PROJECT_DIR": root}


def reply(answer: Payload) -> Reply:
    """Return the reply that the hook's JSON stands for, in the default host's dialect."""
    specific = answer.get("hookSpecificOutput")
    decision = _PERMISSIONS.get(text(specific, "permissionDecision"), "allow")
    if answer.get("decision"):
        decision = "block"
    if answer.get("continue") is False:
        decision = "halt"
    return Reply(
        decision=decision,
        reason=text(answer, "reason") or text(answer, "stopReason") or text(specific, "permissionDecisionReason"),
        to_user=text(answer, "systemMessage"),
        to_agent=text(specific, "additionalContext"),
    )
