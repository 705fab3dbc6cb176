"""The compiled search, made ready before a task's clock starts."""

from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import gettempdir

import numpy as np
import pandas as pd
from filelock import FileLock

from ata.assembly import Options, assemble
from ata.files.sources import sha256
from ata.workflows.job import load
from constraints.problem import compile_problem

_LOCK = Path(gettempdir(), f"formwright-{sha256(str(Path('~').expanduser()).encode() + __file__.encode())[:12]}.lock")


class _NotCompiled(Exception):
    pass


@cache
def load_search() -> None:
    """On a new machine one worker compiles it, and the others wait and then read numba's cache."""
    from numba.core.event import Listener, install_listener

    class Refuse(Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            raise _NotCompiled

        def on_end(self, _: object) -> None:
            pass

    items = pd.DataFrame({"item_id": np.arange(12), "b": np.linspace(-1, 1, 12)})
    problem = compile_problem(load({"bank": {"model": "rasch"}, "forms": 2, "length": 4, "cut": 0}, items).requirements)
    with suppress(_NotCompiled), install_listener("numba:compile", Refuse()):
        assemble(problem, Options(gap=0.5), search_only=True)
        return
    with ExitStack() as stack:
        with suppress(OSError):  # without the lock, it only takes longer
            stack.enter_context(FileLock(_LOCK, timeout=300))
        assemble(problem, Options(gap=0.5), search_only=True)
