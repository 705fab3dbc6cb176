"""Workers on this machine: a process each, with cores of its own."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from loky import ProcessPoolExecutor, cpu_count

# The engine runs its own threads. The last keeps loky from taking a large bank for a leak.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


class Processes:
    deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, most: int) -> None:
        count = min(most, cpu_count())
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        self._cores = {str(k): cores[k::count] for k in range(count)}
        self._executors: dict[str, ProcessPoolExecutor] = {}

    def workers(self) -> list[str]:
        return list(self._cores)

    def submit(self, worker: str, work: Callable[[Any], Any], task: Any) -> Future[Any]:
        future: Future[Any]
        try:
            future = self._executors[worker].submit(work, task)
        except (KeyError, BrokenExecutor):  # not yet started, or dead
            self._executors[worker] = ProcessPoolExecutor(
                1, initializer=_settle, initargs=(os.getpid(), self._cores[worker]), env=_ENVIRONMENT
            )
            future = self._executors[worker].submit(work, task)
        return future

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def abandon(self, worker: str) -> None:
        self._executors.pop(worker).shutdown(kill_workers=True)

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)


def _settle(parent: int, cores: list[int]) -> None:
    """Ctrl-C is left to the parent, which ends its workers. If it is killed, they end themselves."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if cores:
        os.sched_setaffinity(0, cores)  # which the engine's threads and the solvers inherit
    gc.set_threshold(500_000)  # as the command line does
    threading.Thread(target=follow, daemon=True).start()
