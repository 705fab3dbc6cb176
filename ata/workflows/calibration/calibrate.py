"""Item parameters and item analysis from a response file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from ata.files.tables import TableSource
from ata.workflows.calibration.account import Account, model_fit
from ata.workflows.calibration.marking import listed, mark, read_key
from ata.workflows.calibration.reading import Reading, read_sitting
from ata.workflows.calibration.result import CalibrationResult, ModelFit
from ata.workflows.calibration.strangers import check_columns
from ata.workflows.linking.sources import ItemFile, calibrated_rows
from constraints.bank import Table
from equating import InputError, calibration
from equating.analysis import Flags
from equating.base import Ints
from equating.calibration import Bifactor, Calibration, Estimation
from equating.errors import some


def calibrate(
    responses: TableSource,
    model: str | None = None,
    estimation: Estimation | None = None,
    *,
    key: TableSource | None = None,
    reading: Reading | None = None,
    D: float | None = None,
    group: str | None = None,
    reference: str | None = None,
    anchors: TableSource | ItemFile | None = None,
    scale_id: str | None = None,
    bifactor: Literal["fixed", "free"] | None = None,
    dif: Sequence[str] = (),
    flags: Flags | None = None,
) -> CalibrationResult:
    """`key` lists items with any of key, model, points and specific; `model` serves those that it gives none.

    `group` is the column of populations. Each of `dif` is a column, or `column=reference group`.
    """
    if D is not None and not 0 < D < np.inf:
        raise InputError(f"D is {D:g}; it must be above 0, and is usually 1 or 1.7")
    if scale_id and anchors is None:
        raise InputError("a free calibration gets a new scale_id; to put it on a named scale, give anchors or link it")
    reading, tables = reading or Reading(), read_key(key)
    known = [item for table in tables for item in table.text("item_id")]
    sitting = read_sitting(responses, reading, person_columns(group, dif), set(known))
    ids, keys, fixed = sitting.answers.ids, listed(tables, "key"), None
    if keys and (unlisted := sorted(set(ids).difference(known))):
        raise InputError(
            f"{tables[0].source} does not list {some(unlisted)}; list each item as the responses spell it, with a "
            "blank key if its cells are scores, or --ignore it"
        )
    marked, file = mark(sitting, keys, reading), None if anchors is None else ItemFile.of(anchors, D=D)
    if file:
        # Some programs' files leave open how items are scored; none leaves open whether they have guessing.
        scoring = (model or "").split(",")[-1]
        rows = ItemFile.of(file, model=scoring if scoring in ("rasch", "pcm", "gpcm", "grm") else None).rows("anchors")
        one = None if rows.find("model") or "," in (model or "") else model
        fixed = calibrated_rows(ItemFile.of(file, model=one), rows, ids.tolist())
    own = listed(tables, "model") | (dict(zip(fixed.form.ids, fixed.form.models, strict=True)) if fixed else {})
    if not model and (lacking := [item for item in ids if item not in own]):
        raise InputError(f"no model is given for {some(lacking)}; state --model, as in rasch, 2pl or 3pl,gpcm")
    remarks = check_columns(sitting, marked.responses, {*known, *own})
    specific = dict.fromkeys(known, "") | listed(tables, "specific") if listed(tables, "specific") else None
    factors = Bifactor(slopes=bifactor, specific=specific) if bifactor else None
    if factors and not (group or specific):
        raise InputError("a bifactor model needs --group for a factor in each group, or a key with a column specific")

    def run(factors: Bifactor | None) -> Calibration:
        return calibration.calibrate(
            marked.responses,
            [own.get(item, model or "") for item in ids],
            estimation,
            groups=sitting.labels(group) if group else None,
            reference=reference,
            anchors=fixed.form if fixed else None,
            points=points_of(tables, ids.tolist()),
            factors=factors,
        )

    inputs = {"responses": responses, "key": key, "anchors": file.source if file else None}
    account = Account(sitting, marked, keys, reading, flags or Flags(), dif, inputs, D or 1.0, fixed, scale_id)
    result = account.of(run(factors))
    if not group and result.summary.estimation.method == "mml":
        unused = [name for name in ("group", "form") if _varies(sitting.persons, name)]
        apart = len(result.summary.booklets) > 1 and not marked.ignored_omits.any()
        if (unused or apart) and not result.summary.estimation.equivalent_groups:
            mend = f"by {unused[0]}, add --group {unused[0]}" if unused else "by form, name a column of it as --group"
            remarks.append(f"All persons are taken as one population. If they differ {mend}.")
    result.summary.notes += remarks
    if not factors:
        return result
    plain = run(None)
    result.summary.bifactor, result.summary.unidimensional = factors.slopes, ModelFit(**model_fit(plain))
    beside = account.item_file(plain) if plain.converged else pd.DataFrame()
    return replace(result, bifactor=result.calibration.loadings, unidimensional=beside)


def person_columns(group: str | None, dif: Sequence[str]) -> list[str]:
    return [*filter(None, [group]), *(text.partition("=")[0] for text in dif)]


def points_of(tables: Sequence[Table], ids: Sequence[str]) -> Ints:
    stated = listed(tables, "points")
    if odd := [item for item, cell in stated.items() if not (cell.isascii() and cell.isdigit() and len(cell) < 3)]:
        raise InputError(f"{tables[0].source}: points must be a whole number below 100, unlike that of {some(odd)}")
    return np.array([int(stated.get(item, 0)) for item in ids])


def _varies(persons: Table, column: str) -> bool:
    return bool(persons.find(column)) and len(persons.coded(column)[1]) > 1
