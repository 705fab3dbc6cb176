"""Each person's score, by a build's table or by their pattern of responses."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ata.files.tables import TableSource
from ata.workflows.calibration.marking import listed, mark
from ata.workflows.calibration.reading import Reading, read_sitting
from ata.workflows.calibration.seating import Seating, seat
from ata.workflows.forms.preequate import form_table
from ata.workflows.linking.sources import ItemFile, calibrated_rows, confirm_scale
from constraints.bank.forms import SCORED
from equating import InputError, Items, Metric, Population, Scale
from equating.analysis.fit import Residuals
from equating.analysis.persons import person_scores
from equating.calibration.fit import EXTREME
from equating.errors import Problems, some
from equating.responses import Responses
from equating.scoring import named_cuts
from equating.scoring.patterns import Method
from equating.scoring.reporting import reported, with_intervals

_COLUMNS = [
    *("person_id", "form", "raw", "theta", "se", "theta_low", "theta_high"),
    *("scale_unrounded", "scale", "scale_se", "scale_low", "scale_high", "level", "fingerprint", "note"),
]
_SURPRISE, _SURE = 0.2, 5  # an item's observed less expected p-value, and its z


def score(
    source: TableSource | ItemFile,
    responses: TableSource,
    method: Literal["table", "ml", "wle", "eap"] = "table",
    *,
    reading: Reading | None = None,
    form: str | None = None,
    blank_is_omit: bool = False,
    confidence: float = 0.95,
    prior: Population | None = None,
    cut: float | Mapping[str, float] | None = None,
    scale: Scale | None = None,
    scale_id: str | None = None,
) -> pd.DataFrame:
    """`source` is a build's folder, which brings its own cuts and scale, or an item file for scoring by pattern.

    `scale_id` confirms that `cut` and `scale` are on the item file's scale. Read the result's `attrs["notes"]`.
    """
    reading = reading or Reading()
    if method not in ("table", "ml", "wle", "eap"):
        raise InputError(f"unknown method {method!r}; choose from table, ml, wle, eap")
    if prior and method != "eap":
        raise InputError("a prior applies only to the method eap")
    if isinstance(source, str | Path) and Path(source).is_dir():
        if cut is not None or scale or scale_id:
            raise InputError(f"{source} has its own cuts and scale; to change them, use ata check")
        if method == "table" and reading.omitted == "ignored":
            raise InputError("a table counts an omit as wrong; to ignore omits, score by pattern")
        seating = seat(Path(source), responses, reading, [], form, blank_is_omit)
        rows, notes = _by_build(seating, reading, method, prior, confidence)
    elif method == "table" or form or blank_is_omit:
        raise InputError("tables and forms need the folder of a build; score an item file with --method ml, wle or eap")
    else:
        file = ItemFile.of(source)
        cuts = {name: (file.metric or Metric()).theta(value) for name, value in named_cuts(cut).items()}
        rows, notes = _by_items(file, responses, reading, method, prior, cuts, scale, scale_id, confidence)
    rows = rows[[name for name in _COLUMNS if name in rows]]
    rows.attrs["notes"] = notes
    return rows


def _by_build(
    seating: Seating, reading: Reading, method: Method | Literal["table"], prior: Population | None, confidence: float
) -> tuple[pd.DataFrame, list[str]]:
    issued, scoring, parts = seating.issued, seating.issued.scoring, []
    if method != "table" and scoring.base_form:
        raise InputError("these forms report through a base form's raw scores, so they are scored by table")
    marked = mark(seating.sitting, listed([issued.listed], "key"), reading, seating.top)
    given, notes = marked.responses, list(marked.notes)
    raw, scored = seating.raw(given), given.where(seating.having(given, *SCORED))
    _require_responses(scored, seating.sitting.ids.tolist())
    prints = {own.form: own.fingerprint for own in issued.summary.forms}
    for k, (name, form) in enumerate(issued.forms.items()):
        if not len(persons := np.flatnonzero(seating.form == k)):
            continue
        held = np.isin(seating.rows[k], form.scored)
        items, own = issued.items[seating.rows[k, held]], scored.take(persons).on(held)
        if method == "table":
            table = form_table(issued.items, form, scoring.cuts_of(name), scoring).rows
            rows = with_intervals(table, scoring.scale, confidence).set_index("raw").loc[raw[persons]]
        else:
            found = person_scores(items, own, method, prior or scoring.table.prior, scoring.table.extreme)
            rows = with_intervals(reported(found, scoring.cuts_of(name), scoring.scale), scoring.scale, confidence)
        parts.append(rows.set_axis(persons).assign(form=name, fingerprint=prints[name]))
        notes += _surprises(items, own, rows, f" on form {name}")
    return pd.concat(parts).sort_index().assign(person_id=seating.sitting.ids, raw=raw), notes


def _by_items(
    file: ItemFile,
    responses: TableSource,
    reading: Reading,
    method: Method,
    prior: Population | None,
    cuts: Mapping[str, float],
    scale: Scale | None,
    scale_id: str | None,
    confidence: float,
) -> tuple[pd.DataFrame, list[str]]:
    rows = file.rows("items")
    sitting = read_sitting(responses, reading, items=set(rows.text("item_id")))
    ids = sitting.answers.ids.tolist()
    source = calibrated_rows(file, rows, ids)
    form = source.form
    confirm_scale(source.bank.table, scale_id, bool(cuts or scale))
    if lacking := [item for item in ids if item not in form.rows]:
        raise InputError(f"{rows.source} has no parameters for {some(lacking)}; leave them out with --ignore")
    items = form.items[np.array([form.rows[item] for item in ids])]
    _check_cuts(items, cuts)
    marked = mark(sitting, listed([rows], "key"), reading, items.top_category)
    given, scale = marked.responses, scale or (Scale(**file.metric.model_dump()) if file.metric else None)
    _require_responses(given, sitting.ids.tolist())
    raw = given.by_person(given.score * items.weight[given.item])
    found = with_intervals(reported(person_scores(items, given, method, prior), cuts, scale), scale, confidence)
    return found.assign(person_id=sitting.ids, raw=raw), [*marked.notes, *_surprises(items, given, found)]


def _check_cuts(items: Items, cuts: Mapping[str, float]) -> None:
    for theta in cuts.values():
        expected = items.curves(np.array([theta])).expected[0]
        if not items.guessing @ items.weight + EXTREME < expected < items.points.sum() - EXTREME:
            raise InputError(f"these items cannot tell who reaches a theta of {theta:g}; is the cut a scale score?")


def _surprises(items: Items, given: Responses, scores: pd.DataFrame, where: str = "") -> list[str]:
    """Wrong keys, shifted columns and another form's answers pass every check of the ids, but not this one."""
    difference, z = Residuals(items, given, scores["theta"].to_numpy()).excess()
    odd = given.ids[(abs(difference) > _SURPRISE) & (abs(z) > _SURE)]
    return [
        f"Check before reporting: {len(odd):,} of {len(given.ids):,} items{where} were far harder or easier than "
        f"their parameters say ({some(odd)}). Are the keys right, and is each response under its own item?"
    ] * bool(len(odd))


def _require_responses(given: Responses, ids: list[str]) -> None:
    problems = Problems()
    problems.add_each(
        f"person {ids[person]!r} has no response that can be scored; remove those who did not sit"
        for person in np.flatnonzero(given.lengths == 0).tolist()
    )
    problems.check()
