"""`python -m benchmarks.client`: what the plugin adds to a tool call in the real Claude Code, beside the release's.

It needs tests/e2e/prepare.sh. The client runs as in the end-to-end tests: isolated, and against a scripted model.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys

from . import figures, processes, stage
from .figures import Row, Samples
from .incident import Repository, Size, insist

_NONE, _RELEASE, _CURRENT = "no plugin", "the release's plugin", "the plugin"
_WARM_UP = 5  # calls, in which the turn opens and the resident starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--calls", type=int, default=50, help="in each round")
    stage.add_cache_option(parser)
    arguments, samples = parser.parse_args(), Samples()
    current = stage.install_product(arguments.cache)
    products = {_NONE: current, _RELEASE: stage.install_release(arguments.cache), _CURRENT: current}
    with processes.scratch() as scratch:
        for run, name in enumerate(list(products) * arguments.rounds):
            repository = Repository.incident(scratch / str(run), Size(), products[name], "plugin")
            for seconds in _calls(repository, arguments.calls, with_plugin=name != _NONE):
                samples.add({name: seconds})
    then, now = (samples.median(name) - samples.median(_NONE) for name in (_RELEASE, _CURRENT))
    rows = [samples.ratio(f"a Write call with {name}", name, _NONE) for name in products]
    rows.append(Row("what the plugin adds to it", "x what the release's adds", now / then, ms=1e3 * now))
    figures.publish("client", rows, rounds=arguments.rounds, calls=arguments.calls)


def _calls(repository: Repository, calls: int, *, with_plugin: bool) -> list[float]:
    """Return the seconds from one request of the client to its next. A plugin must block the last, which is a break."""
    file, plugin = repository.root / repository.edited.replace("main", "new"), repository.scratch / "plugin"
    texts = [*(f"edit {n}\n" for n in range(_WARM_UP + calls)), "BUG\n"]
    for folder in (".claude-plugin", "hooks", "skills"):
        shutil.copytree(repository.product.source / folder, plugin / folder)
    drive = [sys.executable, "-B", stage.SOURCE / "tests/e2e/drive.py", "claude", repository.root]
    drive += ["--path", repository.product.hook.parent, "--", *(["--plugin-dir", plugin] if with_plugin else [])]
    steps = json.dumps([{"write": str(file), "text": text} for text in texts])
    run = json.loads(subprocess.check_output(drive, input=steps, env={"PATH": os.environ["PATH"]}, text=True))
    insist(run["exit"] == 0 and file.read_text() == texts[-1], f"the client failed: {run['printed'][-500:]}")
    insist(("[regression]" in run["requests"][-1]) == with_plugin, "the break should be blocked by a plugin alone")
    moments = [answer["at"] for answer in run["answers"] if answer["n"]][_WARM_UP : len(texts)]
    return [later - earlier for earlier, later in itertools.pairwise(moments)]


if __name__ == "__main__":
    main()
