"""Waits for the test runner to be imported. Any other Python on the way there, such as Poetry's, hands the plan on."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable
from typing import Any

from . import bytecode
from .failures import own_files_in
from .patching import after_import, wrap
from .plan import ProbePlan
from .session import ProbeSession

_TEST_SCRIPT = re.compile(r"(^|/)run_?tests?\.py$")
# For each runner: the modules to wait for, and the function of the probe that patches each.
_DATABASES = {"django.test.utils": "databases.attach"}
_PATCHES = {
    "pytest": {"_pytest.config": "for_pytest.attach", **_DATABASES},
    "unittest": {
        "unittest": "for_unittest.attach",
        "argparse": "labels.attach",
        "django.core.management": "for_django.attach_to_commands",
        "django.test.runner": "for_django.attach_to_runner",
        **_DATABASES,
    },
}


def install() -> None:
    plan = ProbePlan()
    bytecode.guard(plan)
    session = ProbeSession(plan)
    patches = _PATCHES[plan.runner]
    if plan.drops_databases:
        patches = {**patches, "django": "databases.drop_all_after_setup"}
    for module, function in patches.items():
        after_import(module, _patch_with(function, session))

    def on_uncaught_error(original: Any, kind: type[BaseException], error: BaseException, trace: object) -> None:
        is_runner = session.is_attached or "django.test" in sys.modules or _TEST_SCRIPT.search(sys.argv[0])
        if is_runner and isinstance(error, Exception) and own_files_in(error, plan):
            session.attach()
            session.failed_to_start(error)
        original(kind, error, trace)

    wrap(sys, "excepthook", on_uncaught_error)


def _patch_with(function: str, session: ProbeSession) -> Callable[[Any], None]:
    module_name, _, function_name = function.partition(".")

    def patch(module: Any) -> None:
        adapter = importlib.import_module(f"{__package__}.{module_name}")
        getattr(adapter, function_name)(session, module)

    return patch
