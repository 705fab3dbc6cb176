"""A batch's folder. A job's folder arrives whole, by one rename, with the record of what it was built from."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import BaseModel

from ata.batches.job import Done
from ata.batches.plan import JOBS, Planned
from ata.files.folder import SUMMARY, check_free, write_new
from ata.reports.batch import NAMES
from ata.workers import edition
from equating.errors import InputError

RECORD, EARLIER, _OURS = "job.json", "earlier", ".formwright-batch"

Condition = Literal["absent", "foreign", "intact", "incomplete", "revised"]


class Record(BaseModel):
    format: Literal[1] = 1
    origin: str
    variant: str
    options: dict[str, Any]
    edition: dict[str, str]
    inputs: dict[str, str]  # SHA-256 by path, from the spec's folder
    outputs: dict[str, str]
    figures: dict[str, Any]

    @property
    def timed_out(self) -> bool:
        return bool(self.figures["cut_short"]) or self.figures["stopped_by"] == "time_limit"


class Store:
    def __init__(self, out: Path) -> None:
        self.out, self._digests = out, dict[Path, str]()
        # A new one for each run, as the workers of a killed run may outlive it for a moment.
        self.staging = out / _OURS / uuid4().hex

    @contextmanager
    def opened(self, force: bool) -> Iterator[None]:
        ours = self.out / _OURS
        check_free(self.out, NAMES, force or ours.is_dir())
        try:
            (self.out / JOBS).mkdir(parents=True, exist_ok=True)
            ours.mkdir(exist_ok=True)
            held = FileLock(ours / "lock", timeout=0).acquire()
        except Timeout:
            raise InputError(f"another batch is running in {self.out}") from None
        except OSError as error:
            raise InputError(f"{error.filename} could not be written: {error.strerror}") from None
        with held:
            for left in filter(Path.is_dir, ours.iterdir()):
                shutil.rmtree(left, ignore_errors=True)
            self.staging.mkdir()
            try:
                yield
            finally:
                shutil.rmtree(self.staging, ignore_errors=True)

    def look(self, job: Planned) -> tuple[Condition, Record | None]:
        folder = job.folder
        if not folder.is_symlink() and (not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))):
            return "absent", None
        try:
            record = Record.model_validate_json((folder / RECORD).read_bytes())
        except (OSError, ValueError):
            return "foreign", None
        if folder.is_symlink():
            return "foreign", None
        now = {name: _digest(folder / name) for name in record.outputs}
        if any(own not in ("", record.outputs[name]) for name, own in now.items()) or _was_revised(folder, now):
            return "revised", record
        return "intact" if all(now.values()) else "incomplete", record

    def change(self, job: Planned, record: Record) -> str:
        """What differs from the record, in words; empty if nothing does."""
        options = job.options.model_dump()
        if not record.timed_out:  # a job that ended by itself would have done the same under any longer limit
            options["time_limit"] = record.options.get("time_limit")
        if record.variant != job.variant:
            return "the spec"
        for name, digest in record.inputs.items():
            if (path := job.spec.parent / name) not in self._digests:
                self._digests[path] = _digest(path)
            if self._digests[path] != digest:
                return Path(name).name
        return "an option" if record.options != options else "Formwright" if record.edition != edition() else ""

    def publish(self, job: Planned, done: Done, force: bool) -> tuple[Record, Path | None]:
        """Returns also where the earlier folder has gone, if it was kept."""
        staged = self.staging / job.name
        done.unpack(staged)
        record = Record(
            origin=job.origin,
            variant=job.variant,
            options=job.options.model_dump(),
            edition=edition(),
            inputs={_from(job.spec.parent, path): digest for path, digest in sorted(done.read.items())},
            outputs={path.relative_to(staged).as_posix(): _digest(path) for path in _files(staged)},
            figures=done.figures,
        )
        write_new(staged / RECORD, record.model_dump_json(indent=2).encode())
        condition, before = self.look(job)  # again, since somebody may have revised it in the meantime
        if condition in ("foreign", "revised") and not force:
            raise InputError(f"{job.folder} was changed while the job ran, and is left as it is")
        kept = None
        if condition in ("foreign", "revised") or (before and _worth_keeping(job, before, record)):
            names = (self.out / EARLIER / f"{job.name}-{k}" for k in count(1))
            kept = next(name for name in names if not name.exists())
            kept.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            job.folder.rename(kept or self.staging / f".{job.name}")
        staged.rename(job.folder)
        shutil.rmtree(self.staging / f".{job.name}", ignore_errors=True)
        return record, kept


def _from(home: Path, path: Path) -> str:
    """Relative, so that a copy of the project looks at its own files. Steps up within `path` may follow links."""
    for up, folder in enumerate((home, *home.parents)):
        if path.is_relative_to(folder):
            return "../" * up + path.relative_to(folder).as_posix()
    return path.as_posix()  # on another drive


def _was_revised(folder: Path, now: dict[str, str]) -> bool:
    """A review that is under way, or was killed, leaves the folder without its summary."""
    return not now.get(SUMMARY) and any(folder.glob(".formwright-*"))


def _worth_keeping(job: Planned, before: Record, now: Record) -> bool:
    """Forms are deleted only for finished forms of the same spec, and a user's own files never."""
    ours = {job.folder / name for name in (*before.outputs, RECORD)}
    replaced = now.figures.get("forms") and not now.timed_out and before.origin == now.origin
    return bool(set(_files(job.folder)) - ours or (before.figures.get("forms") and not replaced))


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
