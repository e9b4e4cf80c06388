"""Run the readers over one output."""

import re

from . import blocks, compiled_tests, lines, python_tests, script_tests
from .model import COMPILED, Reading, hides_others
from .page import Page

# Test runners go first, because what a test prints can look like anything. The loosest shapes go last.
_READERS = (
    python_tests.read_pytest,
    python_tests.read_unittest,
    compiled_tests.read_libtest,
    compiled_tests.read_go_test,
    script_tests.read_tap,
    script_tests.read_spec,
    script_tests.read_breadcrumbs,
    script_tests.read_bullets,
    blocks.read_arrows,
    blocks.read_carets,
    blocks.read_tables,
    lines.read_located,
    lines.read_file_lists,
    lines.read_numbered,
)
_STOPPED = re.compile(
    r"Traceback \(most recent|Bail out!|compilation terminated|Segmentation fault|Killed$"
    r"|.*?(?:too many errors|errors prevented further checking|Skipping most remaining errors|INTERNAL ERROR)"
)
_FAILED_UNIT = re.compile(
    r"error: could not compile (`[^`]++`(?: \([^)]++\))?)"
    r"|g?make(?:\[\d+\])?: \*\*\* \[(?:[^:\]]++:\d++: )?([^\]]++)\]"
    r"|FAILED: (.+)"
)


def read(output: str, root: str, command: str = "") -> Reading:
    """Read a check's merged, decoded output. `root` is the repository's absolute path."""
    page = Page(output, root)
    for reader in _READERS:
        reader(page)
    # Which units a parallel build reaches before it gives up is a race. Naming them in the shape keeps
    # two builds that got differently far from being compared.
    units = sorted({match[match.lastindex or 0] for _, match in page.matches(_FAILED_UNIT)})
    compiled = " ".join([COMPILED, *units])[:200]
    findings = [found._replace(shape=compiled) if found.shape == COMPILED else found for found in page.findings]
    hidden = any(found.shape == compiled or hides_others(found.shape, found.message) for found in findings)
    return Reading(findings, page.complete and not hidden and not page.has(_STOPPED), command)
