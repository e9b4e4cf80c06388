"""The tools' own settings."""

import posixpath
import re

from .project import Package, Table, dig
from .tools import BY_COMMAND

_SHARED_INI = ("setup.cfg", "tox.ini")


def python_settings(package: Package, name: str) -> tuple[str, str, Table] | None:
    """The file and section that configure a Python tool, and what they say."""
    for file in filter(package.first, (*BY_COMMAND[name].configs.split(), "pyproject.toml", *_SHARED_INI)):
        data = {} if file.endswith(".json") else package.data(file)  # the JSON may have comments
        if file == "pyproject.toml":
            if (table := dig(data, "tool", name)) is not None:
                return file, f"[tool.{name}]", dig(table, "ini_options") or table
        elif file not in _SHARED_INI:
            return file, "", dig(data, name) or data
        elif section := next((each for each in (name, f"tool:{name}") if each in data), ""):
            return file, f"[{section}]", data[section]
    return None


def settings_of(package: Package, name: str) -> Table:
    found = python_settings(package, name)
    return found[2] if found else {}


def tsconfig(package: Package, name: str = "tsconfig.json", extending: tuple[str, ...] = ()) -> str:
    """The text of a tsconfig and of those that it extends, without comments."""
    text = re.sub(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/', lambda found: found[1] or "", package.text(name))
    extends = re.search(r'"extends"\s*:\s*(\[[^]]*|"[^"]*")', text)
    for base in re.findall(r'"(\.[^"]*)"', extends[1]) if extends else ():
        path = posixpath.normpath(posixpath.join(posixpath.dirname(name), base.removesuffix(".json") + ".json"))
        if path not in extending:
            text += tsconfig(package, path, (*extending, path))
    return text


def tsconfig_references(package: Package) -> list[str]:
    return [tsconfig_named(path) for path in re.findall(r'"path"\s*:\s*"([^"]*)"', tsconfig(package))]


def tsconfig_named(path: str) -> str:
    return posixpath.normpath(path if path.endswith(".json") else f"{path}/tsconfig.json")
