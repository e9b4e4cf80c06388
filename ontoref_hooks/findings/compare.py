"""Decides which findings are new. A new finding blocks the agent, so a finding that is in doubt is not new."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from msgspec.structs import replace

from . import model, unknown_lines
from .circumstances import is_one_pass
from .model import Finding, Reading, hides_others
from .pairing import Pairing, without_edited_matches
from .paths import PathSet

_CODE_LETTERS = re.compile(r"[A-Z]{1,6}(?=\d)")
# Shapes that do not show whether the run was told to stop at its first failure, or what it looked for.
_MAY_STOP_SILENTLY = model.KNOWN_BY_ID | {model.MATCH, model.TAP, model.BREADCRUMB}
# What a task runner prints when it ends its other tasks at the first one that fails.
_RUNNER_GAVE_UP = re.compile(r"RECURSIVE_RUN_FIRST_FAIL|ERROR +run failed|lerna ERR!|Sending SIGTERM")


def new_findings(
    before: Sequence[Sequence[str]],
    complete: bool,
    now: Reading,
    *,
    own: Collection[str] = (),
    deleted: Collection[str] = (),
    added: Collection[str] = (),
) -> list[Finding]:
    """Return the findings of `now` that the earlier run did not show, and would have shown had they been there.

    `before` and `complete` are the `keys` and the `complete` flag of the earlier run's Reading. `own`, `deleted` and
    `added` are the root-relative paths that the turn changed, deleted and added.
    """
    earlier, present = _comparable([Finding.from_key(key) for key in before], now)
    to_pair = [finding for finding in earlier if not _is_cause_still_printed(finding, now)]
    pairing = Pairing(to_pair, present, now.sources, changed=own, deleted=deleted, added=added)

    # A line that no reader knows counts only while every earlier finding remains. A fix may have let the check get
    # further than before.
    in_changed_files = []
    if earlier and not pairing.gone:
        changed = PathSet(own)
        in_changed_files = [
            finding for finding in pairing.fresh if finding.path in changed and not _is_informational(finding)
        ]
    if all(finding.shape in (model.MENTION, model.CAUSE) for finding in earlier):
        return in_changed_files
    new_mentions = _complaints_beside_a_known_tool(in_changed_files, present)

    earlier = _without_mentions(earlier)
    gone = _without_mentions(pairing.gone)
    fresh = _without_mentions(pairing.fresh)
    if _RUNNER_GAVE_UP.search(now.output) and "but continuing" not in now.output:
        fresh = _in_tasks_that_reported_before(earlier, gone, fresh, PathSet(added))
    if not complete:
        return _new_after_early_stop(earlier, gone, fresh) + new_mentions
    fresh = without_edited_matches(gone, fresh, PathSet([*deleted, *added]))
    return _looked_for_before(earlier, gone, fresh, now.command) + new_mentions


def in_both(first: Reading, second: Reading) -> Reading:
    """Return what two runs on the same content agree on."""
    second_keys = {tuple(finding.key) for finding in second.findings + second.warnings + second.mentions}

    def repeated(findings: list[Finding]) -> list[Finding]:
        return [finding for finding in findings if tuple(finding.key) in second_keys]

    findings = repeated(first.findings)
    agree_on_all = len(findings) == len(first.findings) == len(second.findings)
    return replace(
        first,
        findings=findings,
        warnings=repeated(first.warnings),
        mentions=repeated(first.mentions),
        complete=first.complete and agree_on_all,
    )


def _comparable(earlier: list[Finding], now: Reading) -> tuple[list[Finding], list[Finding]]:
    """Return the earlier and the present findings, in a form in which they can be compared."""
    earlier_tools = {_tool(finding) for finding in earlier}
    warnings_that_failed_before = [warning for warning in now.warnings if _tool(warning) in earlier_tools]
    present = now.findings + now.mentions + warnings_that_failed_before
    # A search names files only when it is given several, and the two runs need not have been given as many.
    if any(finding.shape == model.MATCH and not finding.path for finding in earlier + present):
        return list(map(_without_path_if_match, earlier)), list(map(_without_path_if_match, present))
    return earlier, present


def _without_path_if_match(finding: Finding) -> Finding:
    if finding.shape == model.MATCH:
        return replace(finding, path="", code="")
    return finding


def _without_mentions(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.shape != model.MENTION]


def _is_cause_still_printed(earlier: Finding, now: Reading) -> bool:
    """Return whether this is the line that stood for a failure with no findings, and the present run prints it too."""
    if earlier.shape != model.CAUSE or not earlier.message:
        return False
    return any(unknown_lines.stable_part(line) == earlier.message for line in unknown_lines.lines_of(now.output))


def _is_informational(finding: Finding) -> bool:
    """Return whether a finding is a warning, or a line of a log that reports nothing wrong."""
    if finding.shape == model.MATCH:
        return unknown_lines.is_informational(finding.message)
    return finding.shape.endswith(model.WARNING)


def _complaints_beside_a_known_tool(candidates: list[Finding], present: list[Finding]) -> list[Finding]:
    """Keep the lines of unknown shape that report an error, in a file that has no finding of a known shape.

    The other lines are probably the known tool's notes, which point at lines of files too.
    """
    reported_paths = {finding.path for finding in _without_mentions(present)}
    kept = []
    for finding in candidates:
        first_line = finding.text.partition("\n")[0]
        if finding.path not in reported_paths and unknown_lines.complains(first_line):
            kept.append(finding)
    return kept


def _in_tasks_that_reported_before(
    earlier: list[Finding], gone: list[Finding], fresh: list[Finding], added: PathSet
) -> list[Finding]:
    """Keep the findings of tasks that had one in the earlier run, and those in added files.

    This is for a task runner that ends its other tasks when one fails. Which of them had printed by then is a race.
    """
    tasks = {finding.task for finding in earlier}
    if gone:  # where tasks have no prefix, a fix may have let the runner go on to the next
        tasks.discard("")
    return [finding for finding in fresh if finding.task in tasks or finding.path in added]


def _new_after_early_stop(earlier: list[Finding], gone: list[Finding], fresh: list[Finding]) -> list[Finding]:
    """Return the findings that are new though the earlier run stopped before the end.

    A compiler or a test binary finishes the unit that it is in, and gets no further while every earlier finding
    remains. That does not hold after a syntax error, nor for a run that stops at a count of failures.
    """
    if gone or any(hides_others(finding.shape, finding.message) for finding in earlier):
        return []
    tools = {_tool(finding) for finding in earlier if finding.shape.startswith((model.COMPILED, model.LIBTEST))}
    return [finding for finding in fresh if _tool(finding) in tools]


def _looked_for_before(
    earlier: list[Finding], gone: list[Finding], fresh: list[Finding], command: str
) -> list[Finding]:
    """Return the fresh findings, less those that a later command of a chain might have found all along.

    In `a && b`, b first runs when a's last finding is fixed. So once a tool has no earlier finding left, a finding is
    new only with a sign that the earlier run looked for it.
    """
    earlier_tools = Counter(map(_tool, earlier))
    still_failing_tools = earlier_tools - Counter(map(_tool, gone))
    if not fresh or len(still_failing_tools) == len(earlier_tools):
        return fresh

    tools_that_ran = set(still_failing_tools)
    if is_one_pass(command):
        tools_that_ran = set(earlier_tools)
    tools_that_ran |= {(task, shape.removesuffix(model.WARNING)) for task, shape in tools_that_ran}
    examined = {_rule_family_and_file(finding) for finding in earlier if finding.shape not in _MAY_STOP_SILENTLY}
    loaded_before = {_files_loaded_together(finding) for finding in earlier}

    def was_looked_for(finding: Finding) -> bool:
        if _tool(finding) in tools_that_ran or _rule_family_and_file(finding) in examined:
            return True
        return hides_others(finding.shape, finding.message) and _files_loaded_together(finding) in loaded_before

    return [finding for finding in fresh if was_looked_for(finding)]


def _tool(finding: Finding) -> tuple[str, str]:
    """Return a key for the tool that printed a finding."""
    return finding.task, finding.shape


def _rule_family_and_file(finding: Finding) -> Hashable:
    """Return a key for a finding's tool, its file, and the letters of its code, such as the F of F401.

    The letters tell apart two linters whose output has the same shape.
    """
    family = ""
    if letters := _CODE_LETTERS.match(finding.message):
        family = letters[0]
    return _tool(finding), finding.path, family


def _files_loaded_together(finding: Finding) -> Hashable:
    """Return a key for the group of files that a tool loads together with the finding's own."""
    if finding.shape in (model.GO_TEST, model.LIBTEST):
        package = finding.message.partition(" ")[0]
        return finding.shape, package
    if finding.shape == model.MOCHA:  # it loads every file before it runs any
        return _tool(finding), ""
    return _tool(finding), posixpath.dirname(finding.path)
