"""Output folders, written all or nothing."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from ata.files.sources import sha256
from equating.errors import InputError

FORMS, TABLES, DOMAIN_TABLES, AUDIT = "forms.csv", "tables.csv", "domain_tables.csv", "audit.csv"
REPORT, WORKBOOK, SUMMARY = "report.html", "forms.xlsx", "summary.json"
VERSIONS = "versions"
FORM_INDEX, FORM_ITEMS, EXPOSURE = "form_index.csv", "form_items.csv", "item_exposure.csv"  # under forms: max
_HOLD_FORMS = (FORMS, TABLES, DOMAIN_TABLES, WORKBOOK, FORM_INDEX, FORM_ITEMS, EXPOSURE)
_OURS = (SUMMARY, AUDIT, REPORT, *_HOLD_FORMS)


def holds_forms(folder: Path) -> bool:
    return any((folder / name).exists() for name in _HOLD_FORMS)


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def _check_access(folder: Path) -> None:
    existing = nearest_existing(folder)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{folder} cannot be written: {existing} is not a folder that you may write to")


def check_writable(folder: Path, force: bool) -> None:
    """Refuse now what would be refused after the work is done."""
    _check_access(folder)
    if holds_forms(folder) and not force:
        raise InputError(f"{folder} already holds forms; choose another folder, or replace them with --force")
    ours = (folder / SUMMARY).is_file() and b'"formwright"' in (folder / SUMMARY).read_bytes()
    if not ours and not force and (others := [name for name in _OURS if (folder / name).exists()]):
        raise InputError(f"{folder} already holds {others[0]}; choose another folder, or replace it with --force")


def check_free(folder: Path, names: Sequence[str], force: bool, inputs: Iterable[Path] = ()) -> None:
    """Likewise for other outputs than forms. Not even force replaces a build, or a file that was read."""
    _check_access(folder)
    if holds_forms(folder):
        raise InputError(f"{folder} holds forms, whose summary and report would be lost; choose another folder")
    held = [folder / name for name in names if (folder / name).exists()]
    for path in (path for path in inputs if path.exists() and any(map(path.samefile, held))):
        raise InputError(f"{path} is read by this command, and is never replaced; choose another folder")
    if held and not force:
        raise InputError(f"{folder} already holds {held[0].name}; choose another folder, or replace it with --force")


class Earlier(NamedTuple):
    """The outputs that a revision started from."""

    version: int
    sha256: str  # of their summary


def holds(folder: Path, earlier: Earlier) -> bool:
    return (folder / SUMMARY).is_file() and sha256((folder / SUMMARY).read_bytes()) == earlier.sha256


def publish(folder: Path, files: Mapping[str, bytes | Path], force: bool, keep: Earlier | None = None) -> None:
    """Put these files in place of any earlier outputs, which move to `versions` if they are the ones to `keep`.

    Other files in the folder are left alone.
    """
    put(folder, files, _OURS, lambda: check_writable(folder, force), keep)


def put(
    folder: Path,
    files: Mapping[str, bytes | Path],
    names: Sequence[str],
    check: Callable[[], None],
    keep: Earlier | None = None,
) -> None:
    """`names` are all that such a folder may hold, its summary first. `check` refuses a folder that is not free."""
    check()
    # Staged on the same file system, so that only renames remain once every byte is safely on disk.
    staging = (folder if folder.exists() else folder.absolute().parent) / f".formwright-{uuid4().hex}"
    try:
        staging.mkdir(parents=True)
        for name, content in files.items():
            _write(staging / name, content)
        if folder.exists():
            _swap(folder, staging, names, check, keep)
        else:
            staging.rename(folder)
    except OSError as error:
        raise InputError(f"{folder} could not be written, and is as it was: {error.strerror}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write(path: Path, content: bytes | Path) -> None:
    """The content may be a temporary file, which is copied only if it cannot simply take this name too."""
    if isinstance(content, Path) and content.stat().st_nlink == 1:
        with suppress(OSError):
            path.hardlink_to(content)
    if isinstance(content, Path) and not path.exists():
        shutil.copyfile(content, path)
    with path.open("ab") as file:
        if isinstance(content, bytes):
            file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _swap(folder: Path, staging: Path, ours: Sequence[str], check: Callable[[], None], keep: Earlier | None) -> None:
    """The summary leaves first and arrives last, so a folder that has one is whole.

    Whenever it has none, a whole copy of the earlier outputs lies beside them, in case the run is killed.
    """
    earlier = folder / ".formwright-earlier"
    try:
        earlier.mkdir()  # also a lock against a second run
    except FileExistsError:
        raise InputError(
            f"another run is writing to {folder}, or was killed while it did. If it was killed and {ours[0]} is "
            f"missing, replace the outputs with the earlier ones in {earlier}; in any case, then delete that folder"
        ) from None
    held = [name for name in ours if (folder / name).exists()]
    moves = [(folder / name, staging / f".{name}") for name in held]
    moves += [(staging / name, folder / name) for name in reversed(ours) if (staging / name).exists()]
    done: list[tuple[Path, Path]] = []
    try:
        check()
        for name in held:
            shutil.copy2(folder / name, earlier / name)
        if keep and not holds(folder, keep):
            raise InputError(f"{folder} was changed by another run in the meantime; try again")
        if keep:
            (folder / VERSIONS).mkdir(exist_ok=True)
            # An earlier build in this folder may have left versions of its own.
            names = (folder / VERSIONS / f"{keep.version}{f'-{k}' * (k > 1)}" for k in count(1))
            moves.append((earlier, next(name for name in names if not name.exists())))
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        shutil.rmtree(earlier)
        raise
    if not keep:
        shutil.rmtree(earlier)


def check_new(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise InputError(f"{path} already exists; choose another name, or replace it with --force")


def write_new(path: Path, content: bytes, force: bool = False) -> None:
    """One file, which appears whole and replaces none unless forced."""
    check_new(path, force)
    staged = path.with_name(f".formwright-{uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(staged, content)
        check_new(path, force)
        staged.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}") from None
    finally:
        if staged.exists():
            staged.unlink()
