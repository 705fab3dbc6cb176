"""A result as files: CSV and JSON for programs, a page and a workbook for people."""

import os
from contextlib import suppress
from pathlib import Path

from ata.files import folder as names
from ata.files.folder import Earlier, holds, holds_forms, publish
from ata.files.sources import digest
from ata.files.tables import csv_bytes
from ata.reports.forms import uniform
from ata.reports.forms.page import page
from ata.reports.forms.workbook import workbook
from ata.workflows.forms.result import Result
from ata.workflows.forms.verify import read_summary
from ata.workflows.uniform.result import UniformResult
from equating import InputError


def write(result: Result, folder: str | Path, *, force: bool = False) -> bool:
    """Write the result's files, all or none. Forms already there are replaced only if forced, and only by forms.

    A revision needs no force in the folder that it started from, where the earlier version is kept.
    Returns whether anything was written.
    """
    folder = Path(folder)
    if not result.count and holds_forms(folder):
        return False
    files = uniform.files(result) if isinstance(result, UniformResult) else _files(result)
    summary = result.summary.model_copy(deep=True)
    if result.spec_path:
        with suppress(ValueError):  # on another drive
            summary.inputs["spec"]["path"] = Path(
                os.path.relpath(result.spec_path.resolve(), folder.resolve())
            ).as_posix()
    files[names.SUMMARY] = summary.model_dump_json(indent=2).encode()
    keep = _to_keep(result, folder, force)
    publish(folder, files, force or bool(keep), keep)
    return True


def _files(result: Result) -> dict[str, bytes]:
    tables = {
        names.FORMS: result.forms,
        names.TABLES: result.tables,
        names.DOMAIN_TABLES: result.domain_tables,
        names.AUDIT: result.audit,
    }
    files = {name: csv_bytes(frame) for name, frame in tables.items() if not frame.empty}
    files[names.REPORT] = page(result).encode()
    if result.summary.forms:
        files[names.WORKBOOK] = workbook(result)
    return files


def _to_keep(result: Result, folder: Path, force: bool) -> Earlier | None:
    """The version that a revision started from, or one whose history a forced write would otherwise erase."""
    if result.supersedes and holds_forms(folder):
        earlier = Earlier(result.summary.version - 1, result.supersedes)
        if holds(folder, earlier) or not force:
            return earlier
    with suppress(InputError):
        if force and holds_forms(folder) and (there := read_summary(folder)).revisions:
            return Earlier(there.version, digest(folder / names.SUMMARY)["sha256"])
    return None
