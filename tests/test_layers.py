"""The map in docs/contributing/code.md is true."""

import ast
import graphlib
import re
from importlib.util import resolve_name

import pytest
from harness import SOURCE

PACKAGE = SOURCE / "ontoref_hooks"
MAP = (SOURCE / "docs/contributing/code.md").read_text()
FILES = sorted(file.relative_to(PACKAGE) for file in PACKAGE.rglob("*.py") if file != PACKAGE / "__init__.py")
ROWS = re.findall(r"^\| (`.*?`) \|", MAP.partition("\n## ")[0], re.MULTILINE)
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in re.findall(r"`(\w+)", row)}
# The state stores these, so every layer may import them.
PLAIN_DATA = ("ontoref_hooks.terms.model.", "ontoref_hooks.suites.model.", "ontoref_hooks.findings.model.")


def layer(file):
    return file.parts[0].removesuffix(".py")


def imported(file):
    """The dotted names that it imports: at the top, in functions, and for types alone."""
    package = ".".join(["ontoref_hooks", *file.parts[:-1]])
    for node in ast.walk(ast.parse((PACKAGE / file).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_the_map_has_each_part_of_the_package_and_no_other():
    assert set(DEPTH) == set(map(layer, FILES))


def test_each_module_that_the_map_names_exists():
    named = re.findall(rf"`((?:{'|'.join(DEPTH)})/[\w/]*\w)`", MAP)
    assert named
    assert [name for name in named if not (PACKAGE / name).is_dir() and not (PACKAGE / f"{name}.py").exists()] == []


def test_imports_point_down():
    pairs = {
        (file, name.split(".")[1])
        for file in FILES
        for name in imported(file)
        if name.startswith("ontoref_hooks.") and not name.startswith(PLAIN_DATA)
    }
    pairs = {(file, other) for file, other in pairs if other not in (layer(file), "__version__")}
    assert [(str(file), other) for file, other in pairs if DEPTH[other] <= DEPTH[layer(file)]] == []


def test_no_modules_import_each_other_in_a_circle():
    names = {file: ".".join(["ontoref_hooks", *file.with_suffix("").parts]).removesuffix(".__init__") for file in FILES}
    modules = set(names.values())

    def module_of(name):
        return name if name in modules else name.rpartition(".")[0]

    graph = {names[file]: set(map(module_of, imported(file))) & modules for file in FILES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == modules  # it raises CycleError for a circle


@pytest.mark.parametrize(
    ("library", "homes"),
    [("click", {"commands"}), ("rich", {"commands"}), ("psutil", {"system"}), ("tree_sitter", {"shell", "runners"})],
)
def test_a_library_stays_behind_its_part(library, homes):
    assert {layer(file) for file in FILES if any(name.startswith(library) for name in imported(file))} == homes
