"""Puts together the reports of runs that follow one another."""

from .model import Report


def joined(earlier: Report, later: Report) -> Report:
    """What is left is the later run's to say."""
    return Report(
        results=earlier.results + later.results,
        left=later.left,
        problem=later.problem or earlier.problem,
        attached=earlier.attached and later.attached,
        listed=earlier.listed | later.listed,
        unchosen=earlier.unchosen + later.unchosen,
        cut={**earlier.cut, **later.cut},
        imports=earlier.imports + later.imports,
    )
