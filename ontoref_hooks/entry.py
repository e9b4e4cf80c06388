"""The `ontoref-hook` command.

A host starts it for each event, and importing the engine takes many times as long as answering one. So it hands the
event to the resident, and this module imports everything else only once it knows that it is needed.
"""

import gc
import posix
import sys

from .resident import client


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["handle"] and arguments[1:] not in (["--help"], ["-h"]):
        handle(arguments[1:])
    _find_packages()
    try:
        if arguments == ["serve"]:  # for the plugin alone
            from .resident.mcp import Server

            Server(client.address()).run()
        else:
            from .commands.main import main

            main()
    except ImportError as error:  # This happens after an upgrade of Python, for example.
        print(f"ontoref-hook cannot be started: {error}. Install ontoref-hooks again.", file=sys.stderr)
        sys.exit(127)  # Our git hook lets a commit through on this status.


def handle(arguments: list[str]) -> None:
    """Answer the hook event on stdin, and exit 0."""
    sent_at = client.start_time()
    address = client.address()
    if connection := client.hand_over(address, arguments, stdin=0, sent_at=sent_at):
        client.interrupt_on_signals(connection)
        reply = client.reply(connection)
    else:
        _find_packages()
        gc.disable()  # the imports make no garbage, and looking for it would add a tenth to them
        from .resident import server

        gc.freeze()
        gc.enable()
        reply = server.answer_in_this_process(address, arguments, sent_at)
    try:
        while reply:
            written = posix.write(1, reply)
            reply = reply[written:]
    finally:
        # Exit 0 even if the host has closed the pipe. A normal shutdown of the interpreter would only add to the wait.
        posix._exit(0)


def _find_packages() -> None:
    """Make the dependencies importable, if Python was started with -S to save the time that this takes."""
    if sys.flags.no_site:
        import site

        site.main()
