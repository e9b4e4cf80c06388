"""Make history in the current folder: `history.py FILE TURNS`, run by the product's own interpreter.

One turn in ten breaks the file, is blocked and repairs it. Every hundred, a new session starts.
"""

import os
import sys
from pathlib import Path

from ontoref_hooks import hosts
from ontoref_hooks.base import clock
from ontoref_hooks.hook import dispatch


def main(file: Path, turns: int) -> None:
    def send(name: str, **fields: object) -> str:
        event = hosts.named("claude").parse(
            {"hook_event_name": name, "session_id": session, "cwd": os.getcwd(), **fields}
        )
        event.sent = clock.ticks()
        return dispatch.respond(event).decision

    for turn in range(turns):
        session = f"history-{turn // 100}"
        send("UserPromptSubmit", prompt="Go on.")
        steps = [(f"BUG {turn}", "block")] if turn % 10 == 0 else []
        for text, expected in [*steps, (f"turn {turn}", "allow")]:
            send("PreToolUse", tool_name="Write", tool_input={"file_path": str(file)})
            file.write_text(text)
            if (decision := send("Stop")) != expected:
                sys.exit(f"turn {turn}: {decision}, and not {expected}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
