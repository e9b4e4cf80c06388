"""Reads the findings in a failed check's output, and tells which of them an earlier run did not have.

Start at `reading`, which runs the readers in `diagnostics`, `failed_tests` and `javascript_tests` over the output. The
lines that none of them understands go to `unknown_lines`. Then `pairing` matches the findings that two runs share, and
`compare` decides which of the others are new. See docs/reference/findings.md.
"""

from .compare import in_both, new_findings
from .model import Finding, Reading
from .paths import lies_in
from .reading import read

__all__ = ["Finding", "Reading", "in_both", "lies_in", "new_findings", "read"]
