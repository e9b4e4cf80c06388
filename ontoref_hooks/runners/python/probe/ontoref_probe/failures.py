"""Turns an exception into the message and the cause of a failure."""

from __future__ import annotations

import re
import traceback
from typing import NamedTuple

from .plan import ProbePlan

# Classes of pytest, doctest and Django are known by name, so that none of those has to be imported.
_UNMET_EXPECTATIONS = {"AssertionError", "Failed", "DocTestFailure", "MultipleDoctestFailures"}
_MISSING_NAMES = {"AttributeError", "FieldError", "FixtureLookupError", "ImportError", "NameError"}
_WRAPPERS = {"CollectError", "ConftestImportFailure"}  # around an error in an import
_WRONG_CALL = re.compile(r"unexpected keyword|positional arguments?|required keyword-only|multiple values for")
_TEST_CODE = re.compile(r"(^|/)(test[^/]*|conftest\.py|[^/]*_test\.py)(/|$)")


class TestOutcome(NamedTuple):
    """How a test ended. The values of `status` and `cause` are those of `Status` and `Cause` in `suites/model`."""

    status: str
    message: str = ""
    cause: str = "other"


PASSED = TestOutcome("passed")
SKIPPED = TestOutcome("skipped")


def has_unhelpful_text(error: BaseException) -> bool:
    """Tell whether a runner's own text for an error hides what went wrong, so that `failure` gives a better one."""
    return type(error).__name__ in _WRAPPERS or (isinstance(error, AssertionError) and not error.args)


def failure(error: BaseException, plan: ProbePlan) -> TestOutcome:
    if type(error).__name__ in _WRAPPERS:
        error = error.__cause__ or error
    return TestOutcome("failed", describe(error), cause_of(error, plan))


def describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"SystemExit: the code called sys.exit({error.code!r})"
    if isinstance(error, AssertionError) and not error.args:  # Only its line of source shows what was expected.
        frames = traceback.extract_tb(error.__traceback__)
        if frames and frames[-1].line:
            return f"AssertionError: {frames[-1].line}"
    lines = traceback.format_exception_only(type(error), error)
    if isinstance(error, SyntaxError):  # Python puts the place first, and what is wrong last.
        lines.insert(0, lines.pop())
    return without_doctest_heading("".join(lines))


def without_doctest_heading(message: str) -> str:
    _, heading, example = message.partition("Failed example:")
    if heading:
        return heading + example
    return message


def cause_of(error: BaseException, plan: ProbePlan) -> str:
    """Return why a test failed. A name counts as missing only if the test's own code asked for it."""
    classes = {base.__name__ for base in type(error).__mro__}
    text = describe(error)
    if classes & _UNMET_EXPECTATIONS and "Failed: Timeout" not in text:
        return "assertion"
    is_wrong_call = isinstance(error, TypeError) and _WRONG_CALL.search(text)
    lacks_name = classes & _MISSING_NAMES and "'NoneType' object" not in text
    if is_wrong_call or lacks_name:
        files = own_files_in(error, plan)
        if not files or _TEST_CODE.search(files[-1]):
            return "missing-name"
    return "other"


def own_files_in(error: BaseException, plan: ProbePlan) -> list[str]:
    """Return the project's files that an exception passed through, the innermost last."""
    names = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        names.append(error.filename)
    paths = [plan.own_path(name) for name in names if not name.startswith("<")]
    return [path for path in paths if path]
