"""Each worker has one task at a time, so a worker that dies takes no other with it."""

import re
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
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
    """In place of the outcome of a task whose worker died each time."""

    def __str__(self) -> str:
        return f"its worker died in each of {_TRIES} tries; was it killed, or out of memory?"


class Pool(Protocol):
    deaths: tuple[type[BaseException], ...]  # what a future raises if its worker has died

    def workers(self) -> list[str]:
        """The names of those that are alive."""

    def submit(self, worker: str, work: Callable[[Any], Any], task: Any) -> Future[Any]: ...

    def result(self, future: Future[Any]) -> Any: ...

    def close(self) -> None: ...


def run_all(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], count: int, where: Workers
) -> Generator[tuple[Task, Outcome | Lost], None, None]:
    """Each of the `count` tasks with its outcome, as it ends. What `work` raises ends them all.

    `work` and the tasks must pickle. A task is taken from `tasks` only when a worker is free.
    """
    if not count:
        return
    with closing(_pool(where, count)) as pool:
        fresh, again = ((task, 1) for task in tasks), deque[tuple[Task, int]]()
        running: dict[str, tuple[Future[Any], Task, int]] = {}
        while count:
            alive = pool.workers()
            ended = {name: own for name, own in running.items() if own[0].done() or name not in alive}
            for name, (future, task, tries) in ended.items():
                del running[name]
                future.cancel()  # if its worker has gone, it would wait for ever
                try:
                    outcome = pool.result(future)
                except pool.deaths:
                    outcome = Lost()
                if isinstance(outcome, Lost) and tries < _TRIES:
                    again.append((task, tries + 1))
                else:
                    count -= 1
                    yield task, outcome
            if ended:
                continue  # those who were alive may no longer be
            for name in islice(_idle(alive, running), (where.workers or len(alive)) - len(running)):
                if own := again.popleft() if again else next(fresh, None):
                    running[name] = (pool.submit(name, work, own[0]), *own)
            if running:
                wait([future for future, _, _ in running.values()], _POLL, FIRST_COMPLETED)
            else:
                time.sleep(_POLL)


def _idle(alive: list[str], running: Mapping[str, object]) -> list[str]:
    return [name for name in alive if name not in running]


def _pool(where: Workers, count: int) -> Pool:
    if where.scheduler is not None:
        from ata.workers.cluster import Cluster

        return Cluster(where.scheduler)
    from ata.workers.local import Processes

    return Processes(min(where.workers or count, count))
