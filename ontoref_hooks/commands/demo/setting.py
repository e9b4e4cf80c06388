"""Setting the demo's repositories up, and timing what a hook that runs everything would wait for in them."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec import Struct

from . import library, shop
from .stage import Stage, Ungated, stages


class Setting(Struct, kw_only=True):
    library: Stage
    shop: Stage
    whole_suite: Future[Ungated]
    every_check: Future[Ungated]  # but for the one that hangs


@contextlib.contextmanager
def set_up() -> Iterator[Setting]:
    """The tests and checks mostly sleep, so they are timed while the story is told, and nobody waits for both."""
    over = threading.Event()
    with stages("library", "untouched", "shop") as (of_library, untouched, of_shop), ThreadPoolExecutor(2) as beside:
        for stage, files in (
            (of_library, library.tracked()),
            (untouched, library.tracked()),
            (of_shop, shop.tracked()),
        ):
            stage.write(files)
        of_shop.sign(shop.ISSUER, shop.ORDERS)
        of_library.commit_and_trust()
        of_shop.commit_and_trust()
        of_shop.write(shop.UNTRACKED)
        try:
            yield Setting(
                library=of_library,
                shop=of_shop,
                whole_suite=beside.submit(untouched.run_ungated, [f"exec {library.SUITE}"], over),
                every_check=beside.submit(of_shop.run_ungated, list(shop.CHECKS.values()), over),
            )
        finally:
            over.set()
