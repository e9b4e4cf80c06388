"""Gives Django's test databases names of the hook's own, so that a run never meets the user's.

Each run makes its databases anew and drops them at its end. What is kept between runs is a template: see `templates`.
Each database on a server has a file in the notes for as long as it may exist, so that the cleanup finds it.
"""

from __future__ import annotations

import fcntl
import hashlib
import importlib
import inspect
import itertools
import json
import os
from contextlib import ExitStack, suppress
from typing import Any

from .patching import wrap
from .session import ProbeSession
from .templates import Template, drop_from_server, is_in_memory

_LONGEST_PREFIX = 28  # bytes of the usual name; PostgreSQL allows 63 in all, and a clone or a template adds to it
_USUAL_PORTS = {"postgresql": 5432, "mysql": 3306}


def attach(session: ProbeSession, test_utils: Any) -> None:
    databases = Databases(session)
    wrap(test_utils, "setup_databases", databases.make)
    wrap(test_utils, "teardown_databases", databases.teardown_databases)


def drop_all_after_setup(session: ProbeSession, django: Any) -> None:
    """Drop what earlier runs have kept or left on a server, as soon as the settings say where that is."""

    def setup(original: Any, *arguments: Any, **options: Any) -> None:
        original(*arguments, **options)
        folder = _folder(session)
        for name in os.listdir(folder):
            if name.endswith(".server"):
                _drop_noted(os.path.join(folder, name))

    wrap(django, "setup", setup)


def _folder(session: ProbeSession) -> str:
    folder = os.path.join(session.plan.notes, "databases")
    os.makedirs(folder, exist_ok=True)
    return folder


def _connections() -> Any:
    return importlib.import_module("django.db").connections


def _drop_noted(note: str) -> None:
    """Drop the databases that a note names, and then the note."""
    with open(note) as file:
        noted = json.load(file)
    if noted["alias"] in _connections():
        for name in noted["names"]:
            drop_from_server(_connections()[noted["alias"]], name)
    os.unlink(note)


class Databases:
    """The test databases of this process."""

    def __init__(self, session: ProbeSession) -> None:
        self._session = session
        self._is_made = False
        self._config: object = None  # what Django's teardown needs, until that has run
        self._names: dict[str, str] = {}  # ours, by alias
        self._real_names: dict[str, object] = {}
        self._clones = 0
        self._locks: dict[str, Any] = {}
        self._ensure_connection: Any = None

    def make(self, original: Any, *arguments: Any, **options: Any) -> Any:
        """Run Django's `setup_databases` with our names, unless a test is making databases of its own."""
        session = self._session
        is_part_of_a_test = session.running and (session.plan.runner == "unittest" or not session.is_sharing)
        if self._is_made or is_part_of_a_test:
            return original(*arguments, **options)
        session.attach()
        self._is_made = True
        call = inspect.signature(original).bind(*arguments, **options)
        call.arguments.update(interactive=False, keepdb=False)
        if (call.arguments.get("parallel") or 0) > 1:
            self._clones = call.arguments["parallel"]
        aliases = self._aliases(call.arguments)
        self._ensure_connection = _base_wrapper().ensure_connection
        session.teardowns.append(self.drop_databases)
        with ExitStack() as patches:
            for alias in aliases:
                self._prepare(_connections()[alias], patches)
            try:
                self._config = original(*call.args, **call.kwargs)
            except SystemExit:  # Django exits if the server refuses to create a database.
                names = ", ".join(sorted(set(self._names.values())))
                session.problem(f"The hook's own test database ({names}) could not be created. Allow that name.")
                raise
        return self._config

    def _aliases(self, arguments: dict[str, Any]) -> list[str]:
        """Return the aliases to make. pytest-django asks only for what the tests that it has seen declare."""
        plan = self._session.plan
        if arguments.get("aliases") is None:
            return list(_connections())
        if plan.runner == "pytest" and plan.targets is not None:
            # A fixture that loads data would otherwise write to the user's real database.
            arguments["aliases"] = {"default", *arguments["aliases"]}
        if self._session.loads_in_batches:
            arguments.pop("serialized_aliases", None)  # Django then serializes them all.
        return list(arguments["aliases"])

    def _prepare(self, connection: Any, patches: ExitStack) -> None:
        """Give a connection's test database our name, and have it start from a template."""
        settings = connection.settings_dict
        if settings["TEST"].get("MIRROR") or connection.vendor == "unknown":
            return
        if connection.vendor == "oracle":
            self._session.problem("The hook cannot give a test database on Oracle a name of its own.")
            raise SystemExit(1)
        name = self._own_name(connection)
        if connection.vendor == "sqlite":
            name = os.path.join(_folder(self._session), f"{name}.sqlite3")
        else:
            self._session.connected(_address(connection))
            self._note(connection.alias, name)
        if not is_in_memory(connection):
            self._names[connection.alias] = settings["TEST"]["NAME"] = name
            self._real_names[connection.alias] = settings["NAME"]
        Template(self._session, connection, name, _folder(self._session)).use(patches)

    def _own_name(self, connection: Any) -> str:
        """Return a name that no other run is using. Aliases that share a test database still share it."""
        plan = self._session.plan
        settings = connection.settings_dict
        usual_name = str(connection.creation._get_test_db_name())
        if connection.vendor == "sqlite":
            usual_name = usual_name.replace(plan.root, "")  # It is then the same in the private copy.
            prefix = "test"
        else:
            prefix = usual_name.strip('"').encode()[:_LONGEST_PREFIX].decode(errors="ignore")
        digest = hashlib.sha256(f"{usual_name} {settings['HOST']} {settings['PORT']}".encode()).hexdigest()[:4]
        names = (f"{prefix}_{plan.database_tag}{digest}_{lane}" for lane in itertools.count(plan.lane))
        return next(name for name in names if self._lock(name))

    def _lock(self, name: str) -> bool:
        """Take a name until this process ends. A run that is still tearing down holds on to its own."""
        if name not in self._locks:
            file = open(os.path.join(_folder(self._session), f"{name}.lock"), "w")  # noqa: SIM115
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
                return False
            self._locks[name] = file
        return True

    def _with_clones(self, name: str) -> list[str]:
        """Return a database's name, and those of the copies that Django makes of it for `--parallel`."""
        stem, ending = name, ""
        if name.endswith(".sqlite3"):
            stem, ending = os.path.splitext(name)
        return [name, *(f"{stem}_{number}{ending}" for number in range(1, self._clones + 1))]

    def _note(self, alias: str, name: str) -> None:
        """Write down the names that a database may have on its server, for the cleanup."""
        note = os.path.join(_folder(self._session), f"{name}.server")
        names = {*self._with_clones(name), *Template.names_for(name)}
        with suppress(OSError, ValueError), open(note) as file:
            names.update(json.load(file)["names"])
        with open(note, "w") as file:
            json.dump({"alias": alias, "names": sorted(names)}, file)

    def teardown_databases(self, original: Any, *arguments: Any, **options: Any) -> Any:
        call = inspect.signature(original).bind(*arguments, **options)
        if call.arguments["old_config"] is not self._config:
            return original(*arguments, **options)
        call.arguments["keepdb"] = False
        original(*call.args, **call.kwargs)
        self._names.clear()
        self._release()
        return None

    def drop_databases(self) -> None:
        """Drop what Django has not: after a stop or an error while it made them, or under --reuse-db."""
        base = _base_wrapper()
        # pytest-django blocks connections outside tests by replacing this method, so ours is put back for a while.
        blocked, base.ensure_connection = base.ensure_connection, self._ensure_connection
        try:
            for alias, name in self._names.items():
                with suppress(Exception):  # The server has gone. The next run or the cleanup will drop it.
                    self._drop(_connections()[alias], name)
        finally:
            base.ensure_connection = blocked
            self._release()

    def _drop(self, connection: Any, name: str) -> None:
        _connections().close_all()
        connection.settings_dict["NAME"] = self._real_names[connection.alias]
        for database in self._with_clones(name):
            if connection.vendor != "sqlite":
                drop_from_server(connection, database)
            elif os.path.exists(database):
                os.unlink(database)

    def _release(self) -> None:
        self._is_made = False
        while self._locks:
            with suppress(OSError):  # A test may have closed it.
                self._locks.popitem()[1].close()


def _base_wrapper() -> Any:
    return importlib.import_module("django.db.backends.base.base").BaseDatabaseWrapper


def _address(connection: Any) -> str:
    """Return where a database server is. Its driver connects in C, which Python's audit events do not show."""
    settings = connection.settings_dict
    host = settings["HOST"] or "localhost"
    port = settings["PORT"] or _USUAL_PORTS.get(connection.vendor, "")
    if not host.startswith("/"):
        return f"{host}:{port}"
    if connection.vendor == "postgresql":
        return f"{host}/.s.PGSQL.{port}"
    return str(host)
