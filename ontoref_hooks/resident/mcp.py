"""The plugin's MCP server, on stdio. A host keeps it running, and so reaches the resident with no new process.

The server lists no tool, so the model sees none. Each event still arrives as a tool call, and a thread hands it to the
resident.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .. import __version__, hosts
from ..base import clock, codec
from ..hook import session_notes
from ..hosts import claude
from ..hosts.events import Reply
from ..system import process
from . import client

_ARGUMENTS = ["--host", claude.Claude.name]
_NO_SUCH_METHOD = -32601


class Server:
    """Answers the JSON-RPC messages on stdin. `address` is the resident's socket."""

    def __init__(self, address: bytes) -> None:
        self._address = address
        self._interrupts: dict[object, Callable[[], None]] = {}  # by the id of each call under way
        self._printing = threading.Lock()

    def run(self) -> None:
        """Serve until stdin ends. Calls that are still under way are interrupted when this process exits."""
        for text in sys.stdin.buffer:
            with suppress(ValueError, RecursionError):  # a message that cannot be read has no id to reply to
                self._receive(codec.parse(text))

    def _receive(self, message: object) -> None:
        match message:
            case {"method": "tools/call", "id": id, "params": {"arguments": dict(arguments)}}:
                threading.Thread(target=self._call, args=[id, arguments, clock.ticks()], daemon=True).start()
            case {"method": "notifications/cancelled", "params": {"requestId": str(id) | int(id)}}:
                if interrupt := self._interrupts.get(id):
                    interrupt()
            case {"method": "initialize", "id": id, "params": {"protocolVersion": version}}:
                about = {"name": "ontoref-hooks", "version": __version__}
                self._send(id, result={"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about})
            case {"method": "tools/list", "id": id}:
                self._send(id, result={"tools": []})
            case {"method": "ping", "id": id}:
                self._send(id, result={})
            case {"method": method, "id": id}:
                self._send(
                    id, error={"code": _NO_SUCH_METHOD, "message": f"{method} is not served with these parameters"}
                )

    def _call(self, id: object, arguments: dict[str, Any], sent_at: float) -> None:
        try:
            if prompt := claude.plugin_prompt(arguments):
                session_notes.note_served_prompt(*prompt)
            reply = self._ask(id, codec.dumps(claude.plugin_payload(arguments)).encode(), sent_at).decode()
        except OSError as error:
            text = f"[internal-error] The plugin's server let an event through: {error}"
            reply = codec.dumps(hosts.named(claude.Claude.name).render("", Reply(to_user=text)))
        self._interrupts.pop(id, None)
        self._send(id, result={"content": [{"type": "text", "text": reply}]})

    def _ask(self, id: object, event: bytes, sent_at: float) -> bytes:
        """Return the hook's reply to an event: from the resident if there is one, and else from a new process."""
        reading, writing = os.pipe()
        with open(writing, "wb", buffering=0) as stdin:
            connection = client.hand_over(self._address, _ARGUMENTS, reading, sent_at)
            os.close(reading)
            if connection:
                self._interrupts[id] = lambda: client.interrupt(connection)
                with suppress(BrokenPipeError):  # The child has ended, and `client.reply` reports that.
                    stdin.write(event)
        if connection:
            return client.reply(connection)
        argv = [*process.HOOK_COMMAND, "handle", *_ARGUMENTS]  # It also starts a resident for the next event.
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as executable:
            self._interrupts[id] = executable.terminate
            if not (reply := executable.communicate(event)[0]):
                raise ChildProcessError(f"the hook ended with status {executable.returncode}")
            return reply

    def _send(self, id: object, **body: object) -> None:
        message = codec.dumps({"jsonrpc": "2.0", "id": id, **body})
        with self._printing, suppress(OSError):
            sys.stdout.buffer.write(f"{message}\n".encode())
            sys.stdout.buffer.flush()
