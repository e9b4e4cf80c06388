"""`ontoref-hook` without its start-up: a server imports the product once, and forks a process for each command.

Each fork has the folder, environment and streams that the executable would have, and enters where it does.
With ONTOREF_TESTS_EXEC=1 the executable itself is run.
"""

import functools
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import traceback

PRELOADED = ("hook", "hosts", "turn", "payment", "terms", "shell", "cli.main", "cli.gate", "commands.approval")


@functools.cache
def _server():
    return subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def run(argv, cwd, env, stdin=""):
    """The exit status, and what was printed on stdout."""
    if os.environ.get("ONTOREF_TESTS_EXEC"):
        done = subprocess.run(argv, cwd=cwd, env=env, input=stdin, stdout=subprocess.PIPE, text=True)
        return done.returncode, done.stdout
    server = _server()
    try:
        print(json.dumps([argv, str(cwd), env, stdin]), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())
    except BaseException:  # its answer would reach the next test
        _server.cache_clear()
        server.kill()
        raise


def _become(argv, cwd, env, stdin, stdout):
    from ontoref_hooks.entry import main

    os.dup2(stdin.fileno(), 0)
    os.dup2(stdout.fileno(), 1)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv, status = argv, 0
    try:
        main()
    except SystemExit as exit:
        status = exit.code or 0
    except BaseException:
        traceback.print_exc()
        status = 70
    sys.stdout.flush()
    os._exit(status)


def _serve():
    for name in PRELOADED:
        module = importlib.import_module(f"ontoref_hooks.{name}")
        for found in pkgutil.walk_packages(getattr(module, "__path__", []), f"{module.__name__}."):
            importlib.import_module(found.name)
    for line in sys.stdin:
        argv, cwd, env, text = json.loads(line)
        with tempfile.TemporaryFile("w+") as stdin, tempfile.TemporaryFile("w+") as stdout:
            stdin.write(text)
            stdin.seek(0)
            if not (pid := os.fork()):
                _become(argv, cwd, env, stdin, stdout)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            stdout.seek(0)
            print(json.dumps([status, stdout.read()]), flush=True)


if __name__ == "__main__":
    _serve()
