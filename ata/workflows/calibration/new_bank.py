"""The old bank's rows, as they were written, with what a sitting has added."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ata.files.sources import sha256
from ata.workflows.calibration.reading import Sitting
from ata.workflows.calibration.result import CalibrationResult
from ata.workflows.linking.sources import Calibration as Source
from ata.workflows.linking.sources import has_parameters
from constraints.bank import Table
from constraints.bank.table import NUMBER, heading_key
from constraints.bank.uncertainty import error_subject
from equating.base import Texts
from equating.errors import InputError, Problems
from equating.models import NEEDS_D, is_parameter
from equating.responses import Responses

_SITTING = "last_sitting"
_STATISTICS = ["p_value", "point_biserial", "omit_rate", "infit", "outfit"]
_NOT_ATTRIBUTES = ("form", "position", "role", "model", "D", "scale_id")
_RESERVED = ("item_id", "key", "item_weight", "times_seen", "times_drifted", *_NOT_ATTRIBUTES, *_STATISTICS)


def check_unapplied(bank: Table, sitting: Sitting) -> str:
    """The sitting's mark. A bank that bears it already would count these uses twice."""
    given, problems = sitting.answers, Problems()
    ids = bank.text("item_id")
    problems.add_each(
        f"{bank.place(row)}: duplicate item_id {ids[row]!r}; remove or rename one"
        for row in np.flatnonzero(pd.Series(ids).duplicated()).tolist()
    )
    problems.check()
    # Sums do not depend on the order of rows or columns.
    chosen = pd.util.hash_array(np.array(given.options, dtype=object))[np.asarray(given.option)]
    cells = pd.util.hash_array(pd.util.hash_array(given.ids)[given.item] * np.uint64(3) + chosen)
    mark = "s" + sha256(pd.util.hash_array(given.by_person(cells.view(np.int64))).sum().tobytes())[:11]
    if bank.find(_SITTING) and mark in bank.categories(_SITTING):
        raise InputError(f"{bank.source} was already updated with these responses; start from the bank before that")
    return mark


def new_bank(
    old: Source,
    tables: Sequence[Table],
    result: CalibrationResult,
    estimated: list[str],
    given: Responses,
    forms: Texts | None,
    mark: str,
    uses: str,
) -> pd.DataFrame:
    """The last of `tables` is the bank. The others describe the items that it does not list.

    The items named by `estimated` take their parameters from `result`.
    """
    bank, analysis = tables[-1], result.analysis.items.set_index("item_id")
    if _parameter(uses) or heading_key(uses) in _RESERVED:
        raise InputError(f"the column {uses} has another meaning in a bank, so it cannot count the uses")
    frame = _text(bank)
    for table in tables[:-1]:
        rows = _text(table)
        rows = rows[rows.index.isin(given.ids) & ~rows.index.isin(frame.index) & ~rows.index.duplicated()]
        kept = {
            name: bank.find(name) or name
            for name in rows.columns
            if name not in _NOT_ATTRIBUTES and not _parameter(name)
        }
        frame = pd.concat([frame, rows[list(kept)].rename(columns=kept)]).fillna("") if len(rows) else frame
    had = frame.index.isin(bank.text("item_id")[has_parameters(bank)])

    def put(column: str, values: "pd.Series[Any]", fill: str = "") -> None:
        if column not in frame:
            frame[column] = pd.Series(fill, frame.index, dtype=object)
        frame.loc[values.index, column] = values

    # What the old file left to options is now stated, so that the new one can be read alone.
    stated = old.attributes.set_index("item_id")
    put(bank.find("model") or "model", stated["model"])
    if stated["model"].isin(NEEDS_D).any():
        put("D", stated["D"])
    if not bank.find("scale_id"):
        put("scale_id", pd.Series(result.summary.scale_id, frame.index[had]))
    if not bank.find("model"):
        frame["model"] = old.bank.settings.model
    if "D" not in bank.columns and "D" in frame:
        frame["D"] = np.where(frame[bank.find("model") or "model"].isin(NEEDS_D), f"{result.summary.D:.12g}", "1")

    fresh = result.items.set_index("item_id").loc[estimated]
    options = ("A", "B", "C") if {"b", "b1"} & set(frame) else ()
    headings = {_parameter(name): name for name in frame.columns if name not in options and _parameter(name)}
    headings.pop(("alpha",) if "2ppc" not in set(stated["model"]) else (), None)  # then it may be a reliability
    if "D" in bank.columns and not np.isin(result.calibration.models, NEEDS_D).any():  # or an answer option
        fresh = fresh.drop(columns="D")
        del headings["D",]
    frame.loc[fresh.index, list(headings.values())] = ""
    for name in fresh.columns:
        if subject := _parameter(name):
            put(headings.get(subject, name), _cells(fresh[name]), "1" * (name == "D"))
        elif name in ("model", "scale_id"):
            put(bank.find(name) or name, fresh[name])

    enough = analysis[analysis["n"] >= result.summary.estimation.fewest]
    for name in _STATISTICS:
        put(bank.find(name) or name, _cells(enough[name].dropna().round(4)))
    tested = enough["dif"][enough["dif"] != ""]
    if len(tested):
        put(bank.find("dif") or "dif", tested)
    put(bank.find("flags") or "flags", enough["flags"])
    rekeyed = analysis["key"][analysis["key"] != ""]
    if len(rekeyed):
        put(bank.find("key") or "key", rekeyed)
    seen = given.counts.sum(axis=0)
    codes = np.zeros(len(given), dtype=int) if forms is None else pd.factorize(forms)[0]
    on_forms = np.bincount(pd.unique(codes[given.person] * len(seen) + given.item) % len(seen), minlength=len(seen))
    drifted = 1 * np.isin(given.ids, result.summary.update.drifted if result.summary.update else [])
    for name, more in ((uses, on_forms), ("times_seen", seen), ("times_drifted", drifted)):
        before = pd.Series(bank.numbers(name) if bank.find(name) else 0.0, bank.text("item_id"))
        total = before.reindex(frame.index).fillna(0) + pd.Series(more, given.ids).reindex(frame.index, fill_value=0)
        put(bank.find(name) or name, _cells(total))
    calibrated = np.where(had | frame.index.isin(fresh.index), "yes", "no")
    put(bank.find("calibrated") or "calibrated", pd.Series(calibrated, frame.index))
    put(bank.find(_SITTING) or _SITTING, pd.Series(mark, given.ids[seen > 0]))
    return frame.reset_index(drop=True)


def _text(table: Table) -> pd.DataFrame:
    """By item_id. The new file has commas between its cells, so its numbers have decimal points."""
    frame = pd.DataFrame(table.columns, index=list(table.text("item_id")), dtype=object)
    for name in frame.columns.drop(table.heading("item_id")) if table.decimal_comma else ():
        cells = [cell for cell in table.coded(name)[1] if cell not in ("", "NA")]
        if any("," in cell for cell in cells) and all(NUMBER.fullmatch(cell.replace(",", ".")) for cell in cells):
            table.numbers(name)  # refuses 1.234, which may be a thousand
            frame[name] = [cell.replace(",", ".") for cell in frame[name]]
    return frame


def _parameter(heading: str) -> tuple[str, ...]:
    """What a column of parameters or errors holds, however it is spelt; nothing for any other column."""
    key = heading if heading == "D" else re.sub(r"_(?=\d+$)", "", heading_key(heading))
    return (key,) if is_parameter(key) else (*subject, "error") if (subject := error_subject(heading)) else ()


def _cells(values: "pd.Series[float]") -> "pd.Series[str]":
    return pd.Series(["" if np.isnan(value) else f"{value + 0:.12g}" for value in values], values.index, dtype=object)
