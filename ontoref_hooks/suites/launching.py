"""One launch of a runner, from the request to the report."""

from pathlib import Path
from tempfile import mkdtemp

from .events import Listener
from .model import Report, Request, Suite
from .runner import Runner


def new_folder(suite: Suite) -> Path:
    """Return an empty folder for a request."""
    return Path(mkdtemp(dir=suite.scratch))


def launch(runner: Runner, suite: Suite, request: Request) -> Report:
    """Run a request to its end, or to the suite's deadline."""
    listener = Listener(request.events, request.targets)

    def should_stop() -> bool:
        listener.catch_up()
        return False

    (ended,) = suite.launcher.run([runner.launch(suite, request)], should_stop)
    return runner.refine(suite, request, listener.conclude(ended))
