"""Keeps a copy of a Django test database as its migrations leave it, so that the next run need not apply them.

No test ever runs on the template, so it does not matter what tests commit or flush, or how their run ends. It is taken
before `post_migrate`, which each run sends for itself. Only PostgreSQL and SQLite can copy a database quickly.

There are two templates, because the proof of a turn that adds a migration goes back and forth between two schemas.
"""

from __future__ import annotations

import ast
import hashlib
import importlib
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any

from .patching import wrap
from .session import ProbeSession

_ADDRESS_IN_MEMORY = re.compile(r" at 0x[0-9a-f]+")
_POSTGRESQL_13 = 130000  # the first version with DROP DATABASE ... WITH (FORCE)


def is_in_memory(connection: Any) -> bool:
    creation = connection.creation
    return connection.vendor == "sqlite" and bool(creation.is_in_memory_db(creation._get_test_db_name()))


def drop_from_server(connection: Any, name: str) -> None:
    statement = f"DROP DATABASE IF EXISTS {connection.ops.quote_name(name)}"
    _disconnect(connection)
    with connection._nodb_cursor() as cursor:
        if connection.vendor == "postgresql" and cursor.db.pg_version >= _POSTGRESQL_13:
            statement += " WITH (FORCE)"  # The server may still be at work for a run that was killed.
        cursor.execute(statement)


def _disconnect(connection: Any) -> None:
    connection.close()
    if hasattr(connection, "close_pool"):
        connection.close_pool()


class Template:
    """The two templates of one test database. Each has a note, a JSON file that says what it was made from."""

    def __init__(self, session: ProbeSession, connection: Any, database: str, folder: str) -> None:
        self._session = session
        self._connection = connection
        self._database = database
        self._folder = folder
        self._name = self.names_for(database)[0]  # of the template that is being read or written
        self._migration_files: list[str] = []
        self._schema = ""
        self._is_recording = False

    @staticmethod
    def names_for(database: str) -> list[str]:
        return [f"{database}_kept", f"{database}_2_kept"]

    @property
    def _note(self) -> str:
        return self._note_of(self._name)

    def _note_of(self, template: str) -> str:
        return os.path.join(self._folder, f"{os.path.basename(template)}.json")

    def _last_use(self, template: str) -> float:
        try:
            return os.path.getmtime(self._note_of(template))
        except OSError:
            return 0

    def use(self, patches: ExitStack) -> None:
        """Have Django start from the template if that is up to date, and otherwise save a new one."""
        if self._connection.vendor not in ("postgresql", "sqlite") or self._session.installs_chosen_apps:
            return
        migrate = importlib.import_module("django.core.management.commands.migrate")
        patches.callback(setattr, migrate, "emit_post_migrate_signal", migrate.emit_post_migrate_signal)
        wrap(migrate, "emit_post_migrate_signal", self._after_migrations)
        patches.callback(delattr, self._connection.creation, "_create_test_db")
        wrap(self._connection.creation, "_create_test_db", self._create)
        patches.callback(self._end_recording)

    def _create(self, original: Any, *arguments: Any, **options: Any) -> Any:
        if self._connection.vendor == "postgresql":
            with suppress(Exception):  # Django will meet the same error, and explain it.
                drop_from_server(self._connection, self._database)
        name = original(*arguments, **options)
        self._read_schema()
        if is_in_memory(self._connection) and not any(map(self._session.plan.own_path, self._migration_files)):
            return name  # With no migrations of the project's own, a template would gain little.
        if not self._restore(name):
            self._is_recording = True
            self._session.recorder.begin(wanted=True)
        return name

    def _after_migrations(self, original: Any, verbosity: int, interactive: bool, alias: str, **options: Any) -> Any:
        if alias == self._connection.alias:
            reach = self._end_recording()
            if reach is not None:
                self.save_template(reach)
        return original(verbosity, interactive, alias, **options)

    def _end_recording(self) -> set[int] | None:
        if not self._is_recording:
            return None
        self._is_recording = False
        reach = self._session.recorder.end()
        self._session.recorder.add(reach)
        return reach

    # Whether the template is up to date

    def _read_schema(self) -> None:
        """Describe what the tables are made from: the migrations, and the models of the apps that have none."""
        django = importlib.import_module("django")
        loader = importlib.import_module("django.db.migrations.loader").MigrationLoader(None, load=False)
        loader.load_disk()
        modules = [sys.modules[type(migration).__module__] for migration in loader.disk_migrations.values()]
        self._migration_files = sorted(str(module.__file__) for module in modules)
        test_settings = {**self._connection.settings_dict["TEST"], "NAME": None}
        parts: list[object] = [django.__version__, test_settings, sorted(loader.disk_migrations)]
        for model in importlib.import_module("django.apps").apps.get_models(include_auto_created=True):
            if model._meta.app_label not in loader.migrated_apps or test_settings.get("MIGRATE") is False:
                fields = [field.deconstruct() for field in model._meta.local_fields]
                parts.append((model._meta.label, model._meta.original_attrs, fields))
        for file in self._migration_files:
            parts.append(_digest(file))
        self._schema = _ADDRESS_IN_MEMORY.sub("", repr(parts)).replace(self._session.plan.root, "")

    def _fingerprint(self, paths: list[str]) -> str:
        digests = [_digest(os.path.join(self._session.plan.root, path)) for path in paths]
        return hashlib.sha256(repr([self._schema, digests]).encode()).hexdigest()

    def _inputs(self, reach: set[int]) -> list[str]:
        """Return the project's files that migrations ran, read or imported, and its settings."""
        plan = self._session.plan
        paths = set(self._session.recorder.paths_in(reach))
        settings = importlib.import_module("django.conf").settings.SETTINGS_MODULE
        files = [*self._migration_files, getattr(sys.modules.get(settings), "__file__", None) or ""]
        for file in filter(plan.own_path, filter(None, files)):
            paths.update(filter(None, map(plan.own_path, [file, *_files_imported_by(file)])))
        return sorted(paths)

    # Copying

    def _restore(self, name: str) -> bool:
        for template in self.names_for(self._database):
            self._name = template
            if self._restore_if_current(name):
                with suppress(OSError):
                    os.utime(self._note)
                return True
        return False

    def _restore_if_current(self, name: str) -> bool:
        try:
            with open(self._note) as file:
                note = json.load(file)
        except (OSError, ValueError):
            return False
        if note["fingerprint"] != self._fingerprint(note["inputs"]):
            return False
        self._session.recorder.add(set(note["reach"]))  # The tests still rest on what the migrations ran.
        if self._connection.vendor == "sqlite":
            return self._restore_sqlite(name)
        return self._restore_postgresql()

    def _restore_sqlite(self, name: str) -> bool:
        connection = self._connection
        if not os.path.exists(self._name):
            return False
        connection.close()
        connection.settings_dict["NAME"] = name
        connection.ensure_connection()
        with closing(connection.Database.connect(self._name)) as template:
            template.backup(connection.connection)
        return True

    def _restore_postgresql(self) -> bool:
        with self._connection._nodb_cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_database WHERE datname = %s", [self._name])
            if cursor.fetchone() is None:
                return False
        self._copy_on_server(self._name, self._database)
        return True

    def save_template(self, reach: set[int]) -> None:
        connection = self._connection
        self._name = min(self.names_for(self._database), key=self._last_use)
        with suppress(FileNotFoundError):
            os.unlink(self._note)
        try:
            if connection.vendor == "sqlite":
                connection.ensure_connection()
                with closing(connection.Database.connect(self._name)) as template:
                    connection.connection.backup(template)
            elif self._has_settings_of_its_own():
                return
            else:
                self._copy_on_server(self._database, self._name)
        except Exception:  # The disk may be full, or another connection open. The tests can do without.
            return
        inputs = self._inputs(reach)
        with open(self._note, "w") as file:
            json.dump({"fingerprint": self._fingerprint(inputs), "inputs": inputs, "reach": sorted(reach)}, file)

    def _has_settings_of_its_own(self) -> bool:
        """Tell whether a migration has used ALTER DATABASE ... SET, which a copy does not inherit."""
        with self._connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_db_role_setting JOIN pg_database ON setdatabase = pg_database.oid"
                " WHERE datname = current_database()"
            )
            return cursor.fetchone() is not None

    def _copy_on_server(self, source: str, target: str) -> None:
        quote = self._connection.ops.quote_name
        drop_from_server(self._connection, target)
        with self._connection._nodb_cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {quote(target)} TEMPLATE {quote(source)}")


def _digest(path: str) -> str:
    try:
        if os.path.isdir(path):
            return repr(sorted(set(os.listdir(path)) - {"__pycache__"}))
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()
    except OSError:
        return ""


def _files_imported_by(file: str) -> Iterator[str]:
    """Yield the files of the loaded modules that a module's own import statements name."""
    try:
        with open(file, "rb") as source:
            tree = ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        for name in _modules_named_by(node, file):
            path = getattr(sys.modules.get(name), "__file__", None)
            if path:
                yield path


def _modules_named_by(node: ast.AST, file: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    module = node.module or ""
    if node.level:
        importers = [other for other in list(sys.modules.values()) if vars(other).get("__file__") == file]
        if not importers:
            return []
        relative_name = "." * node.level + module
        module = importlib.import_module("importlib.util").resolve_name(relative_name, importers[0].__package__)
    return [module, *(f"{module}.{alias.name}" for alias in node.names)]
