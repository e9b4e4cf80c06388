"""The `ontoref-hook` command. `handle` runs at every tool call, so it goes straight to the hook."""

import gc
import os
import sys
import time


def main() -> None:
    arguments, sent = sys.argv[1:], time.monotonic() - time.process_time()
    if arguments[:1] == ["handle"] and arguments[1:] not in (["--help"], ["-h"]):
        gc.disable()  # the process is short, and makes no cycles worth the search for them
        from .hook.dispatch import handle

        handle(arguments[1:], sent)
        os._exit(0)  # all is written, and taking the interpreter down in order would add a tenth to the event's time
    from .cli.main import main

    main()
