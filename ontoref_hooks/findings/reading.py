"""Runs the readers over the output of one failed check."""

import re

from msgspec.structs import replace

from . import diagnostics, failed_tests, javascript_tests, unknown_lines
from .circumstances import fails_on_warnings, is_chain, is_one_pass
from .fingerprints import fingerprint
from .model import COMPILED, Finding, Reading, hides_others, is_test
from .page import Page, split_scripts
from .paths import SourceFiles, nested_worktrees

# Test runners go first, because what a test prints can look like anything. The loosest shapes go last.
_READERS = (
    failed_tests.read_pytest,
    failed_tests.read_unittest,
    failed_tests.read_libtest,
    failed_tests.read_go_test,
    javascript_tests.read_tap,
    javascript_tests.read_spec,
    javascript_tests.read_breadcrumbs,
    javascript_tests.read_bullets,
    javascript_tests.read_mocha,
    diagnostics.read_arrows,
    diagnostics.read_boxes,
    diagnostics.read_ruled,
    diagnostics.read_carets,
    diagnostics.read_tables,
    diagnostics.read_groups,
    diagnostics.read_located,
    diagnostics.read_file_lists,
    diagnostics.read_numbered,
)
_MAX_TASK_DEPTH = 2  # task runners within task runners
_MAX_SHAPE = 200  # characters
_STOPPED_EARLY = re.compile(
    r"Traceback \(most recent|Bail out!|compilation terminated|Segmentation fault|Killed$"
    r"|.*?(?:too many errors|errors prevented further checking|Skipping most remaining errors|INTERNAL ERROR)"
    # A tool that prints only some of what it found counts as stopped too.
    r"|.*?(?i:(?:diagnostic|error|issue|problem|finding|violation)s? (?:are |were )?(?:not shown|omitted|truncated)"
    r"|\d more (?:diagnostic|error|issue|problem|finding|violation)|(?:showing|printing) (?:only )?(?:the )?first \d)"
)
_WARNINGS_FAILED_IT = re.compile(
    r".*?(?:too many warnings|Max warnings exceeded|Some warnings were emitted|maximum number of warnings)"
)
_NO_ERRORS = re.compile(r"\b0 errors\b")
_FAILED_UNIT = re.compile(
    r"error: could not compile (`[^`]++`(?: \([^)]++\))?)"
    r"|g?make(?:\[\d+\])?: \*\*\* \[(?:[^:\]]++:\d++: )?([^\]]++)\]"
    r"|FAILED: (.+)"
)


def read(output: str, root: str, command: str = "", folder: str = ".", *, shown_root: str = "") -> Reading:
    """Read a failed check's merged, decoded output. Call it while the files are still as the check saw them.

    `root` is the absolute path of the tree that the check ran in, and `folder` is the check's folder, relative to it.
    `shown_root` is the path that the output gives for the root, if that is another.
    """
    shown_root = shown_root or root
    pages = []
    for part in split_scripts(output):
        pages += _read_page_and_tasks(Page(unknown_lines.lines_of(part), shown_root), shown_root)
    files = SourceFiles(root, folder)
    findings = [finding for page in pages for finding in page.findings]
    warnings = [warning for page in pages for warning in page.warnings]
    mentions = _read_mentions(pages, files)
    complete = all(page.complete for page in pages)

    has_only_warnings = not findings and not mentions
    if warnings and (fails_on_warnings(command) or (has_only_warnings and _has_no_other_cause(command, pages))):
        findings += warnings
        warnings = []
    if mentions and not findings:
        findings, mentions = mentions, []
        complete = False
    cause = ""
    if not findings:
        cause = unknown_lines.stable_part(unknown_lines.cause(unknown_lines.lines_of(output)))
    return Reading(
        findings=[_with_source_and_task(finding, files) for finding in findings],
        complete=complete,
        command=command,
        output=output,
        warnings=[_with_source_and_task(warning, files) for warning in warnings],
        mentions=[_with_source_and_task(mention, files) for mention in mentions],
        cause=cause,
        sources=files.contents,
        nested=nested_worktrees(root, folder),
    )


def _read_page_and_tasks(page: Page, root: str, depth: int = 0) -> list[Page]:
    """Read a page, and then each task among the lines that are left as a page of its own."""
    for reader in _READERS:
        reader(page)
    if page.warnings and page.has(_WARNINGS_FAILED_IT):
        page.findings += page.warnings
        page.warnings = []
    if page.has(_STOPPED_EARLY) or any(_ends_the_run(finding) for finding in page.findings):
        page.complete = False
    _name_failed_units(page)

    pages = [page]
    if depth < _MAX_TASK_DEPTH:
        for task, lines in page.take_tasks().items():
            task_page = Page(lines, root, f"{page.task} {task}".lstrip())
            pages += _read_page_and_tasks(task_page, root, depth + 1)
    return pages


def _ends_the_run(finding: Finding) -> bool:
    return finding.shape == COMPILED or hides_others(finding.shape, finding.message)


def _name_failed_units(page: Page) -> None:
    """Add the crates or make targets that failed to the shape of each compile error.

    Which units a parallel build reaches before it gives up is a race. With the units in the shape, two builds that
    got differently far are not compared.
    """
    units = sorted({match[match.lastindex or 0] for _, match in page.matches(_FAILED_UNIT)})
    shape = " ".join([COMPILED, *units])[:_MAX_SHAPE]
    for index, finding in enumerate(page.findings):
        if finding.shape == COMPILED:
            page.findings[index] = replace(finding, shape=shape)


def _read_mentions(pages: list[Page], files: SourceFiles) -> list[Finding]:
    mentions = []
    for page in pages:
        # What tests log, and where they fail, are not findings of their own.
        if not any(is_test(finding.shape) for finding in page.findings):
            mentions += unknown_lines.read_mentions(page, files)
    return mentions


def _has_no_other_cause(command: str, pages: list[Page]) -> bool:
    """Return whether nothing but its warnings can have made the check fail."""
    if is_chain(command):  # a later command may have failed in silence
        return False
    unread_lines = [line for page in pages for line in page.lines]
    if any(unknown_lines.complains(line) and not _NO_ERRORS.search(line) for line in unread_lines):
        return False
    return is_one_pass(command) or any(_NO_ERRORS.search(line) for line in unread_lines)


def _with_source_and_task(finding: Finding, files: SourceFiles) -> Finding:
    """Read the finding's file for the comparison, and add the fingerprint of its line and the name of its task."""
    if finding.line:
        finding = replace(finding, code=fingerprint(files.lines(finding.task, finding.path), finding.line))
    elif finding.path and is_test(finding.shape):
        files.lines(finding.task, finding.path)  # `pairing` needs the file to tell a renamed test from a fixed one
    if finding.task:
        finding = replace(finding, text=f"{finding.task}: {finding.text}")
    return finding
