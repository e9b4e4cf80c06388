"""Reads the findings in a failed check's output, and tells which of them an earlier run did not have.

`reading` runs the readers in `diagnostics`, `failed_tests` and `javascript_tests` over a `page` of output, and
`unread` handles what they leave. `compare` decides what is new, after `pairing` has matched the findings that are the
same. See docs/reference/findings.md.
"""

from .compare import in_both, new_findings
from .model import Finding, Reading
from .paths import lies_in
from .reading import read

__all__ = ["Finding", "Reading", "in_both", "lies_in", "new_findings", "read"]
