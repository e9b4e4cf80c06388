"""Python imports this at start-up from PYTHONPATH, whichever command started it, and whatever its version."""

import importlib
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
OLDEST = (3, 9)

if sys.version_info >= OLDEST and "ONTOREF_PROBE_PLAN" in os.environ:
    importlib.import_module("ontoref_probe.startup").install()

# The project sees its own path, and its own `sitecustomize` if it has one.
sys.path[:] = [entry for entry in sys.path if entry != HERE]
ours = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, ours)
