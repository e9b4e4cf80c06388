"""Findings: what a red check complains of, and which of that its baseline did not. See docs/reference/findings.md."""

from .compare import in_both, new_findings
from .model import Finding, Reading
from .paths import lies_in
from .reading import read

__all__ = ["Finding", "Reading", "in_both", "lies_in", "new_findings", "read"]
