"""Makes editable installs lead to the code that is being checked, and keeps a run in the copy out of the user's files.

Python imports this at its start, because its folder is on PYTHONPATH. It runs in the project's interpreter, so it
imports nothing of ontoref-hooks, and keeps to syntax that old versions of Python 3 understand.
"""

import errno
import os
import sys

_MAIN_CHECKOUT = os.environ.get("ONTOREF_MAIN_CHECKOUT", "")
_WORKTREE = os.environ.get("ONTOREF_WORKTREE", "")
_COPY = os.environ.get("ONTOREF_PRIVATE_COPY", "")

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event that may write: which arguments are paths, and whether a link at their end is followed.
_WRITES = {
    "open": ((0,), True),
    "os.chmod": ((0,), True),
    "os.truncate": ((0,), True),
    "os.utime": ((0,), True),
    "os.link": ((1,), False),
    "os.mkdir": ((0,), False),
    "os.remove": ((0,), False),
    "os.rename": ((0, 1), False),
    "os.rmdir": ((0,), False),
    "os.symlink": ((1,), False),
    "shutil.rmtree": ((0,), False),
}


def _is_under(path: str, folder: str) -> bool:
    return bool(folder) and (path + "/").startswith(folder + "/")


def _moved(path: str) -> str:
    """Return the place in the checked tree that corresponds to a path in the user's."""
    if not os.path.isabs(path) or "/site-packages" in path:
        return path
    real = os.path.realpath(path)
    # The interpreter's own libraries stay where they are, even if it was installed inside the project.
    for prefix in map(os.path.realpath, (sys.prefix, sys.base_prefix)):
        if _is_under(real, prefix) and not _is_under(_WORKTREE, prefix):
            return path
    checked = _COPY or _WORKTREE
    if _is_under(real, _WORKTREE):
        return checked + real[len(_WORKTREE) :]
    if _is_under(real, _MAIN_CHECKOUT):
        twin = checked + real[len(_MAIN_CHECKOUT) :]
        if os.path.exists(twin) or os.path.exists(twin + ".py"):
            return twin
    return path


def _redirect_editable_installs() -> None:
    sys.path[:] = [_moved(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # This is a finder that setuptools wrote.
            _move_values(getattr(module, "MAPPING", {}))
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = [_moved(folder) for folder in folders]
    for finder in sys.meta_path:
        _move_values(getattr(finder, "_redirections", {}))  # Hatch and PDM
        _move_values(getattr(finder, "known_source_files", {}))  # scikit-build-core


def _move_values(paths: "dict[str, str]") -> None:
    for name, path in paths.items():
        paths[name] = _moved(path)


def _refuse_writes_to_the_project(event: str, arguments: "tuple[object, ...]") -> None:
    """Make each write to the user's tree fail.

    Without this, Python would write bytecode, and pip whole packages, through the links to the user's packages.
    """
    if event not in _WRITES:
        return
    if event == "open" and not (isinstance(arguments[2], int) and arguments[2] & _WRITE_FLAGS):
        return
    positions, follows_link = _WRITES[event]
    for position in positions:
        path = arguments[position]
        if isinstance(path, (str, bytes, os.PathLike)) and _is_the_users(os.fsdecode(path), follows_link):
            raise PermissionError(errno.EACCES, "A run in the private copy may not write to the project", path)


def _is_the_users(path: str, follows_link: bool) -> bool:
    try:
        real = os.path.realpath(path if follows_link else os.path.dirname(path))
    except (OSError, ValueError):  # The working folder is gone, or the path is invalid. The write fails by itself.
        return False
    if "/.git/" in real + "/":  # The hook keeps its own records there.
        return False
    return _is_under(real, _WORKTREE) or _is_under(real, _MAIN_CHECKOUT)


def _import_the_hidden_sitecustomize() -> None:
    """Import the module of this name that Python would have found without this one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)


if __name__ == "sitecustomize":
    _redirect_editable_installs()
    if _COPY and hasattr(sys, "addaudithook"):
        sys.addaudithook(_refuse_writes_to_the_project)
    _import_the_hidden_sitecustomize()
