"""VS Code's events and replies, as its documentation gives them."""

from payloads import call

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

HOST = hosts.named("vscode")


def test_an_event_is_read_in_either_spelling():
    event = HOST.parse({"hookEventName": "Stop", "sessionId": "s", "cwd": "/no/shop"})
    assert event == HOST.parse({"hook_event_name": "Stop", "session_id": "s", "cwd": "/no/shop"})
    assert (event.name, event.session) == ("Stop", "s")


def test_its_own_tools_are_read():
    assert call(HOST, "create_file", {"filePath": "/no/a.py"}).paths == ["/no/a.py"]
    several = {"replacements": [{"filePath": "/no/a.py"}, {"filePath": "/no/b.py"}]}
    assert call(HOST, "multi_replace_string_in_file", several).paths == ["/no/a.py", "/no/b.py"]
    event = call(HOST, "run_in_terminal", {"command": "ls", "isBackground": True})
    assert (event.command, event.in_background, event.folder_unsure) == ("ls", True, True)


def test_a_block_stands_inside_the_specific_output():
    specific = HOST.render("Stop", Reply(decision="block", reason="why"))["hookSpecificOutput"]
    assert specific == {"hookEventName": "Stop", "decision": "block", "reason": "why"}
