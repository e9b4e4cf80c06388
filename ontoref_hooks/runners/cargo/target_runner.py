"""The program through which cargo starts each test binary: its "target runner".

It leaves its process id where the driver can see that a test is running, and it starts no test once a stop has been
asked for. nextest starts it for every test, so it uses the standard library alone. It is no shell script because a
shell drops variables such as `CARGO_BIN_EXE_my-tool`.
"""

import json
import os
import signal
import sys


def main(plan_file: str, locale: str, argv: list[str]) -> None:
    folder = os.path.dirname(plan_file)
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):  # Python has changed these
        signal.signal(number, signal.SIG_DFL)
    os.environ.pop("LC_CTYPE", None)
    if locale.startswith("="):
        os.environ["LC_CTYPE"] = locale[1:]

    running_file = f"{folder}/running/{os.getpid()}"
    os.close(os.open(running_file, os.O_CREAT, 0o600))
    if os.path.exists(f"{folder}/stop"):
        os.unlink(running_file)
        signal.pause()  # any exit would count as a result, so wait until the driver interrupts cargo

    with open(plan_file, "rb") as file:
        plan = json.load(file)  # a `BinaryPlan` of `call.py`
    binary = os.path.realpath(argv[0])
    prefix = plan["prefixes"].get(binary)
    if binary in plan["passed_over"]:
        return
    if prefix and plan["reader"]:
        argv = [*plan["reader"], plan_file, *argv]
    elif prefix and "--exact" in argv:  # This is how nextest starts one test.
        test = argv[argv.index("--exact") + 1]
        event = {"event": "started", "id": f"{prefix}::{test}"}
        with open(f"{folder}/events", "a") as events:
            events.write(json.dumps(event) + "\n")
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
