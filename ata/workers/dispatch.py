"""Each worker has one task at a time, so a worker that dies takes no other with it."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from pydantic import Field, field_validator

from equating.base import Settings

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_TRIES = 2  # a worker may die through no fault of its task
_POLL = 0.5  # seconds between looks for workers that have come or gone


class Workers(Settings):
    """Where tasks run. No result depends on it."""

    workers: int | None = Field(default=None, ge=1)  # at most; by default every core, or the whole cluster
    scheduler: str | None = None  # Dask's

    @field_validator("scheduler")
    @classmethod
    def _an_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", address):
            raise ValueError(f"{address!r} is not a scheduler's address; write it like tcp://127.0.0.1:8786")
        return address


@dataclass(frozen=True)
class Lost:
    """In place of the outcome of a task whose worker died or hung each time."""

    def __str__(self) -> str:
        return f"its worker died or hung in each of {_TRIES} tries; was it killed, stopped, or out of memory?"


class Pool(Protocol):
    deaths: tuple[type[BaseException], ...]  # what a future raises if its worker has died

    def workers(self) -> list[str]:
        """The names of those that are alive."""

    def submit(self, worker: str, work: Callable[[Any], Any], task: Any) -> Future[Any]: ...

    def result(self, future: Future[Any]) -> Any: ...

    def abandon(self, worker: str) -> None:
        """It is ended if it can be, and otherwise given no more tasks."""

    def close(self) -> None: ...


def run_all(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], count: int, where: Workers, patience: float = math.inf
) -> Generator[tuple[Task, Outcome | Lost], None, None]:
    """Each of the `count` tasks with its outcome, as it ends. What `work` raises ends them all.

    `work` and the tasks must pickle. A task is taken from `tasks` only when a worker is free. One that takes
    over `patience` seconds is treated as if its worker had died.
    """
    if not count:
        return
    with closing(_pool(where, count)) as pool:
        fresh, again = ((task, 1) for task in tasks), deque[tuple[Task, int]]()
        running: dict[str, tuple[Future[Any], Task, int]] = {}
        deadlines: dict[str, float] = {}
        while count:
            alive = pool.workers()
            ended = [
                name
                for name, (future, _, _) in running.items()
                if future.done() or name not in alive or time.monotonic() > deadlines[name]
            ]
            for name in ended:
                future, task, tries = running.pop(name)
                outcome = _collected(pool, name, future)
                if isinstance(outcome, Lost) and tries < _TRIES:
                    again.append((task, tries + 1))
                else:
                    count -= 1
                    yield task, outcome
            if ended:
                continue  # those who were alive may no longer be
            idle = [name for name in alive if name not in running]
            for name in idle[: (where.workers or len(alive)) - len(running)]:
                if own := again.popleft() if again else next(fresh, None):
                    running[name] = (pool.submit(name, work, own[0]), *own)
                    deadlines[name] = time.monotonic() + patience
            if running:
                wait([future for future, _, _ in running.values()], _POLL, FIRST_COMPLETED)
            else:
                time.sleep(_POLL)


def _collected(pool: Pool, worker: str, future: Future[Any]) -> Any:
    if not future.done():
        pool.abandon(worker)
        future.cancel()  # or it would wait for ever for that worker
        return Lost()
    try:
        return pool.result(future)
    except pool.deaths:
        return Lost()


def _pool(where: Workers, count: int) -> Pool:
    if where.scheduler is not None:
        from ata.workers.cluster import Cluster

        return Cluster(where.scheduler)
    from ata.workers.local import Processes

    return Processes(min(where.workers or count, count))
