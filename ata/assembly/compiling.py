"""Compiling happens once on a machine. The user is told why, and a short run is not left with nothing to show."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core.event import Listener, install_listener, install_timer

from ata.assembly.record import COMPILING
from ata.solvers import Stop


@contextmanager
def compiling(stop: Stop, report: Callable[[str], None]) -> Iterator[None]:
    left = stop.seconds_left

    class Announce(Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            report(COMPILING)

        def on_end(self, _: object) -> None:
            pass

    def allow(seconds: float) -> None:
        stop.deadline += seconds * (seconds > left / 2)

    with install_timer("numba:compile", allow), install_listener("numba:compile", Announce()):
        yield
