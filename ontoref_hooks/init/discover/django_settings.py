"""Running Django's checks under the test settings that CI chooses, and not under manage.py's default.

No other variable of a CI job is taken over. It may be a secret, or the address of a server that only CI has.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from .model import FoundCommand

_VARIABLE = "DJANGO_SETTINGS_MODULE="
_TOOLS_THAT_READ_IT = ("django-test", "django-migrations", "pytest", "pylint")
# Such as shop.settings.test, shop.ci_settings or tests.settings. Any other settings might name a real database.
_TEST_SETTINGS = re.compile(rf"{_VARIABLE}(\w+\.)*(settings_)?(tests?|testing|ci)([._]settings)?")


def with_settings_of_ci(candidates: Sequence[FoundCommand]) -> list[FoundCommand]:
    """Return the candidates, with CI's test settings added to each that reads settings and chooses none itself."""
    completed = []
    for candidate in candidates:
        origin = candidate.origin
        if _lacks_settings(candidate) and (assignment := _settings_for(candidate, candidates)):
            origin = replace(origin, env=(*origin.env, assignment))
        completed.append(replace(candidate, origin=origin))
    return completed


def _lacks_settings(candidate: FoundCommand) -> bool:
    words = (*candidate.origin.env, *candidate.options)
    has_own = any(word.startswith((_VARIABLE, "--settings", "--ds")) for word in words)
    return candidate.tool.name in _TOOLS_THAT_READ_IT and not has_own


def _settings_for(candidate: FoundCommand, candidates: Sequence[FoundCommand]) -> str:
    """Return the assignment for a candidate, or "".

    A command from CI gets that of its own job. Any other gets the one under which CI runs the same tool in the same
    folder, unless CI uses several.
    """
    if candidate.origin.in_ci:
        return _test_settings_of(candidate)
    package, tool = candidate.origin.package, candidate.tool.name
    same_tool = [other for other in candidates if other.origin.package is package and other.tool.name == tool]
    assignments = {_test_settings_of(other) for other in same_tool if other.origin.in_ci} - {""}
    if len(assignments) == 1:
        return assignments.pop()
    return ""


def _test_settings_of(in_ci: FoundCommand) -> str:
    """Return the assignment of test settings that holds for a command in CI, or "" if none is fit for use here."""
    origin = in_ci.origin
    if origin.has_services:  # the settings may well point at those servers
        return ""
    assignments = [each for each in (*origin.job_env, *origin.env) if each.startswith(_VARIABLE)]
    if assignments and _TEST_SETTINGS.fullmatch(assignments[-1]):
        return assignments[-1]
    return ""
