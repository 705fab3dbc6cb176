"""The bytes of every file that some work reads: to tell later whether they have changed, or to do it elsewhere."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from equating.errors import InputError


@dataclass
class Snapshot:
    files: dict[Path, bytes] = field(default_factory=dict)
    whole: bool = False  # the disk is then never looked at
    read: set[Path] = field(default_factory=set)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


_CURRENT: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


def content(path: Path, from_disk: Callable[[Path], bytes]) -> bytes:
    """Under a snapshot a file is read once, so that it cannot change between its use and its digest."""
    if (snapshot := _CURRENT.get()) is None:
        return from_disk(path)
    if path not in snapshot.files:
        if snapshot.whole:
            raise InputError(f"{path} was not sent to the worker")
        snapshot.files[path] = from_disk(path)
    snapshot.read.add(path)
    return snapshot.files[path]


def located(folder: Path) -> Path:
    """The folder's full path. A worker's own links have no bearing on the files that it was sent."""
    snapshot = _CURRENT.get()
    return Path(os.path.normpath(folder)) if snapshot and snapshot.whole else folder.resolve()
