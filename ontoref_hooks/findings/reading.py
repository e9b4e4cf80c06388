"""Run the readers over one output."""

import re

from msgspec.structs import replace

from . import blocks, compiled_tests, lines, python_tests, script_tests, tasks, unread
from .code import fingerprint
from .command import fails_on_warnings, is_chain, is_one_pass
from .model import COMPILED, Finding, Reading, hides_others, is_test
from .page import Page
from .sources import Sources, nested_worktrees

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
    script_tests.read_numbered_failures,
    blocks.read_arrows,
    blocks.read_boxes,
    blocks.read_ruled,
    blocks.read_carets,
    blocks.read_tables,
    lines.read_located,
    lines.read_file_lists,
    lines.read_numbered,
)
_DEEPEST_TASK = 2  # runners within runners
_STOPPED = re.compile(
    r"Traceback \(most recent|Bail out!|compilation terminated|Segmentation fault|Killed$"
    r"|.*?(?:too many errors|errors prevented further checking|Skipping most remaining errors|INTERNAL ERROR)"
    # Or it went on, and printed only some of what it found.
    r"|.*?(?i:(?:diagnostic|error|issue|problem|finding|violation)s? (?:are |were )?(?:not shown|omitted|truncated)"
    r"|\d more (?:diagnostic|error|issue|problem|finding|violation)|(?:showing|printing) (?:only )?(?:the )?first \d)"
)
_WARNINGS_FAIL = re.compile(
    r".*?(?:too many warnings|Max warnings exceeded|Some warnings were emitted|maximum number of warnings)"
)
_NO_ERRORS = re.compile(r"\b0 errors\b")
_FAILED_UNIT = re.compile(
    r"error: could not compile (`[^`]++`(?: \([^)]++\))?)"
    r"|g?make(?:\[\d+\])?: \*\*\* \[(?:[^:\]]++:\d++: )?([^\]]++)\]"
    r"|FAILED: (.+)"
)


def read(output: str, root: str, command: str = "", folder: str = ".") -> Reading:
    """Read a red check's merged, decoded output, while the files that it points at are as it saw them.

    `root` is the worktree's absolute path, and `folder` the way from there to where the check ran.
    """
    pages = [page for part in tasks.scripts(output) for page in _read_pages(Page(unread.lines_of(part), root), root)]
    sources = Sources(root, folder)
    findings = [found for page in pages for found in page.findings]
    warnings = [found for page in pages for found in page.warnings]
    left = [line for page in pages for line in page.lines]
    # What tests log and where they fail are no findings of their own.
    untested = [page for page in pages if not any(is_test(found.shape) for found in page.findings)]
    mentions = [found for page in untested for found in unread.read_mentions(page, sources)]
    complete = all(page.complete for page in pages)

    if warnings and (fails_on_warnings(command) or (not findings + mentions and _blames_warnings(command, left))):
        findings, warnings = findings + warnings, []
    if mentions and not findings:
        findings, mentions, complete = mentions, [], False
    return Reading(
        findings=_with_code(findings, sources),
        complete=complete,
        command=command,
        output=output,
        warnings=_with_code(warnings, sources),
        mentions=_with_code(mentions, sources),
        cause="" if findings else unread.identity(unread.cause(unread.lines_of(output))),
        sources=sources.read,
        nested=nested_worktrees(root, folder),
    )


def _read_pages(page: Page, root: str, depth: int = 0) -> list[Page]:
    """Read a page, and then each task among the lines that are left as a page of its own."""
    for reader in _READERS:
        reader(page)
    if page.warnings and page.has(_WARNINGS_FAIL):
        page.findings, page.warnings = page.findings + page.warnings, []
    # Which units a parallel build reaches before it gives up is a race. Naming them in the shape keeps
    # two builds that got differently far from being compared.
    units = sorted({match[match.lastindex or 0] for _, match in page.matches(_FAILED_UNIT)})
    compiled = " ".join([COMPILED, *units])[:200]
    page.findings = [replace(found, shape=compiled) if found.shape == COMPILED else found for found in page.findings]
    hidden = any(found.shape == compiled or hides_others(found.shape, found.message) for found in page.findings)
    page.complete &= not hidden and not page.has(_STOPPED)
    pages = [page]
    for task, printed in tasks.take(page).items() if depth < _DEEPEST_TASK else ():
        pages += _read_pages(Page(printed, root, f"{page.task} {task}".lstrip()), root, depth + 1)
    return pages


def _blames_warnings(command: str, left: list[str]) -> bool:
    """Whether nothing but its warnings can have made the check red. In a chain, a later command may fail in silence."""
    if any(unread.complains(line) and not _NO_ERRORS.search(line) for line in left):
        return False
    return not is_chain(command) and (is_one_pass(command) or any(map(_NO_ERRORS.search, left)))


def _with_code(findings: list[Finding], sources: Sources) -> list[Finding]:
    return [
        replace(
            found,
            code=fingerprint(sources.lines(found.task, found.path), found.line) if found.line else "",
            text=f"{found.task}: {found.text}" if found.task else found.text,
        )
        for found in findings
    ]
