"""The blanks in a contract's `run`, `{files}` and `{tests}`. Each function raises ValueError with the cause."""

import re
from typing import Any

from . import fields as f
from .model import FILES, TESTS


def command(value: object, blank: str = FILES) -> str:
    """Paths arrive quoted, so quotes right around their blank are dropped. In longer ones, a name would be syntax."""
    text = re.sub(rf"""(?<!\S)(["']){re.escape(blank)}\1(?![^\s;|&)])""", blank, f.text(value))
    within = [""]
    for token in re.findall(rf"""{re.escape(blank)}|\\[^']|\$\(|["'()]""", text):
        if token == blank and within[-1] in ("'", '"'):
            raise ValueError(f"""has {blank} inside quotes; pass it as arguments: sh -c 'tool "$@"' sh {blank}""")
        if token == within[-1]:
            within.pop()
        elif within[-1] != "'" and (token == "$(" or (within[-1] != '"' and token in ("'", '"', "("))):
            within.append(")" if "(" in token else token)
    return text


def selecting(read: dict[str, Any]) -> dict[str, Any]:
    """A contract whose `run` suits its `select`. Without that key, `{tests}` is text like any other."""
    select, run = read.get("select"), read["run"]
    if not select:
        return read
    if FILES in run:
        raise ValueError(f"`select` and {FILES} both choose what runs; leave one of them out")
    if select == "name" and TESTS not in run:
        raise ValueError(f'select = "name" needs {TESTS} in `run`, where the test files go')
    if select != "name" and TESTS in run:
        raise ValueError(f'select = "{select}" hands over the tests by itself; {TESTS} goes with select = "name"')
    return read | f.whole_table({"run": run}, {"run": lambda value: command(value, TESTS)})
