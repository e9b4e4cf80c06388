"""Findings: what a red check complains of, and which of that its baseline did not. See docs/findings.md."""

from ontoref_hooks.payment.findings.compare import new_findings
from ontoref_hooks.payment.findings.model import Finding, Reading
from ontoref_hooks.payment.findings.paths import lies_in
from ontoref_hooks.payment.findings.reading import read

__all__ = ["Finding", "Reading", "lies_in", "new_findings", "read"]
