"""A guess, from words alone, at the tests that an edit may break. It only shortens the labelling."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .projects import Project, must

# What a word weighs beside one of the lines around the edit.
_NAME = 6  # of a definition that the edit lies in
_PATH = 3  # that the edit's path shares with the test's name


def words(text: str) -> set[str]:
    """Return the names in the text, and their parts."""
    parts = re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}", text)
    return {word.lower() for word in parts} | set(re.findall(r"[A-Za-z_]\w{2,}", text))


class Tests:
    """Whatever can be run alone in a project, with its words."""

    def __init__(self, project: Project, root: Path) -> None:
        self._words = {name: words(text) for name, text in _texts(project, root)}
        self._in_name = {name: words(name) for name in self._words}
        self._uses = Counter(word for found in self._words.values() for word in found)

    def likeliest(self, path: str, definition: str, lines: str) -> list[str]:
        """Return all of them, ordered by the rare words that they share with an edit's place and its lines."""
        weights = dict.fromkeys(words(lines), 1) | dict.fromkeys(re.findall(r"\w+", definition), _NAME)
        in_path = words(path)

        def score(test: str) -> float:
            shared = [weights[word] * self._rarity(word) for word in self._words[test] & weights.keys()]
            shared += [_PATH * self._rarity(word) for word in self._in_name[test] & in_path]
            # A long test shares more words by chance, and takes longer.
            return math.fsum(shared) / len(self._words[test]) ** 0.25

        return sorted(self._words, key=score, reverse=True)

    def _rarity(self, word: str) -> float:
        return math.log(len(self._words) / max(1, self._uses[word]))


def _texts(project: Project, root: Path) -> Iterator[tuple[str, str]]:
    if project.runner == "pytest" and not project.has_slow_suite:
        for line in must(*project.suite, "--collect-only", *project.tests, cwd=root).splitlines():
            if "::" in line:
                yield line.partition("[")[0], line.partition("[")[0]
        return
    pattern = "*.test.ts*" if project.is_node else "test*.py"
    for file in sorted(file for folder in project.tests for file in (root / folder).rglob(pattern)):
        path, text = str(file.relative_to(root)), file.read_text(errors="replace")
        if project.is_node:
            if file.suffix != ".snap":
                yield path, f"{path} {text}"
        elif project.runner == "django":
            module = path.removeprefix("tests/").removesuffix(".py").replace("/", ".")
            for name, body in _definitions(text, r"class (\w+)\(.*Test"):
                yield f"{module}.{name}", f"{path} {body}"
        elif "/rubi/" not in path:
            for name, body in _definitions(text, r"def (test_\w+)"):
                yield f"{path}::{name}", f"{path} {body}"


def _definitions(source: str, heading: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each definition at the top level that starts with `heading`."""
    for part in re.split(r"^(?=class |def )", source, flags=re.MULTILINE):
        if found := re.match(heading, part):
            yield found[1], part
