"""`forms.xlsx`. Cells are written as text or as numbers, never as formulas."""

import io
import re
from typing import Any

import pandas as pd
from xlsxwriter import Workbook

from ata.reports import views
from ata.workflows.result import Result
from equating import InputError
from equating.models import is_parameter

_MAX_ROWS = 1_048_575
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,9})(\.\d*[1-9])?")  # as a number, it shows exactly as written


def workbook(result: Result) -> bytes:
    verdict = [
        ("Verdict", result.verdict),
        ("Objective", result.quality),
        *(("Note", n) for n in result.summary.notes),
    ]
    sheets = {
        "Summary": pd.DataFrame(
            verdict + views.record(result), columns=["Formwright", result.summary.command]
        ),
        "At the cut": views.at_cuts(result),
        "Forms": result.forms,
        "Score tables": result.tables,
        "Domain tables": result.domain_tables,
        "Rules": views.rules(result),
        "Audit": result.audit,
        "Overlap": result.overlap.reset_index(names="form", allow_duplicates=True)
        if len(result.overlap) > 1
        else None,
        "Bank": result.bank_use,
    }
    out = io.BytesIO()
    with Workbook(out, {"in_memory": True}) as book:
        for name, frame in sheets.items():
            if frame is not None and not frame.empty:
                _add_sheet(book, name, frame)
    return out.getvalue()


def _add_sheet(book: Any, name: str, frame: pd.DataFrame) -> None:
    if len(frame) > _MAX_ROWS:
        raise InputError(
            f"the sheet {name} would have {len(frame):,} rows, more than Excel holds; build fewer forms"
        )
    sheet = book.add_worksheet(name)
    bold, decimals = book.add_format({"bold": True, "bottom": 1}), book.add_format({"num_format": "0.0000"})
    for k, (heading, column) in enumerate(frame.items()):
        codes, distinct = pd.factorize(column)
        values = _cells(str(heading), distinct.tolist(), attribute=name == "Forms" and k > 3)
        long = any(isinstance(value, float) and round(value, 6) != value for value in values[:100])
        width = max(
            len(str(heading)) + 4,
            11 if long else max((len(str(value)) + 2 for value in values[:200]), default=0),
        )
        sheet.set_column(k, k, min(width, 120), decimals if long else None)
        sheet.write_string(0, k, str(heading), bold)
        writers = [sheet.write_string if isinstance(value, str) else sheet.write_number for value in values]
        for row, code in enumerate(codes.tolist(), 1):
            if code >= 0 and values[code] != "":
                writers[code](row, k, values[code])
    sheet.freeze_panes(1, 0)
    if name != "Summary":
        sheet.autofilter(0, 0, len(frame), len(frame.columns) - 1)


def _cells(heading: str, values: list[Any], attribute: bool) -> list[Any]:
    """An attribute's cells are numbers unless they may be codes, such as 007, or 1.10 beside 1.1."""
    if values and isinstance(values[0], bool):
        return ["yes" if value else "NO" for value in values]
    if not attribute:
        return values
    filled = [value for value in values if value]
    trimmed = {value.rstrip("0").removesuffix(".") if "." in value else value for value in filled}
    measured = is_parameter(heading) or (len(trimmed) == len(filled) > 50)
    if all(map(_PLAIN_NUMBER.fullmatch, trimmed if measured else filled)):
        return [float(value) if value else "" for value in values]
    return values
