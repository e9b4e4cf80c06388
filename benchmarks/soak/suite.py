"""The unittest suite that each agent has. It shows whether its teardowns ran, and whether it ran where it should."""

import os
from pathlib import Path

MODULE = '''\
def notes():
    return """
{lines}"""
'''

_FIXTURE = """\
import os
import time
import unittest
import uuid
from pathlib import Path


class Case(unittest.TestCase):
    def setUp(self):
        self.marker = Path({set_up!r}, f"{{self.id()}}-{{uuid.uuid4().hex}}")
        self.marker.touch()
        # A proof or a run in the background spoils its folder, which must not be the user's.
        if "ONTOREF_PRIVATE_COPY" in os.environ or os.nice(0) > {niceness}:
            Path("golden.txt").write_text("spoilt")
            Path("litter.txt").touch()

    def tearDown(self):
        time.sleep(0.05)
        self.marker.rename(Path({torn_down!r}, self.marker.name))
"""

_REACHED = """\
import os
import time

import app
import fixture


class Notes(fixture.Case):
    def test_has_no_bug(self):
        if os.path.exists({hang!r}):
            os.remove({hang!r})
            time.sleep(600)
        self.assertEqual([line for line in app.notes().split() if line.startswith("BUG")], [])
"""

# This makes the suite too slow to be run whole, and no change reaches it.
_UNREACHED = """\
import time

import fixture


class Slow(fixture.Case):
    def test_takes_its_time(self):
        time.sleep({seconds})
"""


def files(set_up: Path, torn_down: Path, hang: Path, budget: float) -> dict[str, str]:
    """Return the suite's files by name. Each test leaves a file in `set_up`, which its teardown moves on."""
    return {
        "app.py": MODULE.format(lines="fine\n"),
        "golden.txt": "golden\n",
        "fixture.py": _FIXTURE.format(set_up=str(set_up), torn_down=str(torn_down), niceness=os.nice(0)),
        "test_notes.py": _REACHED.format(hang=str(hang)),
        "test_slow.py": _UNREACHED.format(seconds=budget / 8),
    }
