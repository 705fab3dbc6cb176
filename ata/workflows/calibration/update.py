"""After a sitting: screen the anchors, put new items on the bank's scale, and make a new bank."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ata.files.folder import SUMMARY
from ata.files.tables import TableSource
from ata.workflows.calibration.account import Account
from ata.workflows.calibration.calibrate import person_columns, points_of
from ata.workflows.calibration.marking import listed, mark, read_key
from ata.workflows.calibration.new_bank import check_unapplied, new_bank
from ata.workflows.calibration.postequate import postequate
from ata.workflows.calibration.reading import Reading, read_sitting
from ata.workflows.calibration.result import CalibrationResult, Updated
from ata.workflows.calibration.seating import Seating, seat
from ata.workflows.linking.sources import Calibration as Source
from ata.workflows.linking.sources import ItemFile, calibrated_rows
from ata.workflows.linking.summary import FormLink, anchor_facts, anchor_notes
from constraints.bank import Role
from constraints.bank.forms import SCORED
from equating.analysis import Flags
from equating.calibration import Estimation
from equating.calibration.estimable import ESTIMATED
from equating.calibration.onto import onto_bank
from equating.errors import InputError, NotConverged, some
from equating.linking import Linking, Screen, anchor_health


def update(
    bank: TableSource | ItemFile,
    responses: TableSource,
    forms: str | Path | None = None,
    *,
    estimation: Estimation | None = None,
    linking: Linking | None = None,
    screen: Screen | None = None,
    new_model: str | None = None,
    key: TableSource | None = None,
    reading: Reading | None = None,
    form: str | None = None,
    blank_is_omit: bool = False,
    group: str | None = None,
    dif: Sequence[str] = (),
    flags: Flags | None = None,
    scale_id: str | None = None,
    uses: str = "times_used",
) -> CalibrationResult:
    """The result's `items` are the new bank. `forms` is the build that was given, whose tables are then postequated.

    `new_model` serves new items that no file gives one; by default they follow the bank. `uses` is its count of uses.
    """
    file, reading, flags = ItemFile.of(bank), reading or Reading(), flags or Flags()
    linking, screen, about = linking or Linking(), screen or Screen(), person_columns(group, dif)
    if forms is None and (form or blank_is_omit):
        raise InputError("--form and --blank-is-omit need the build that was given, as --forms")
    seating = None if forms is None else seat(Path(forms), responses, reading, about, form, blank_is_omit)
    rows, stated = file.rows("bank"), read_key(key)
    tables = [*stated, *([seating.issued.listed] if seating else []), rows]
    sitting = seating.sitting if seating else read_sitting(responses, reading, about, set(rows.text("item_id")))
    ids, keys = sitting.answers.ids.tolist(), listed(tables, "key")
    if not seating and (unknown := set(ids).difference(*(table.text("item_id") for table in tables))):
        raise InputError(
            f"{rows.source} does not list {some(sorted(unknown))}; add new items to it, or to a --key file"
        )
    if (
        seating
        and not rows.find("model")
        and not file.model
        and len(built := set(listed(tables, "model").values())) == 1
    ):
        file = replace(file, model=built.pop())
    if seating:
        file = ItemFile.of(file, D=seating.issued.scoring.D, metric=seating.issued.scoring.metric)
    old = calibrated_rows(file, rows, ids)
    scale_id = old.scale_name(scale_id or _built_on(seating, old))
    corrected, banked = listed(stated, "key"), listed([rows], "key")
    if changed := [
        item for item in ids if item not in corrected and banked.get(item, keys.get(item)) != keys.get(item)
    ]:
        raise InputError(
            f"the bank and the forms have different keys for {some(changed)}; give the right ones as --key"
        )
    top = np.append(old.form.items.top_category, 0)[[old.form.rows.get(item, -1) for item in ids]]
    marked = mark(sitting, keys, reading, top)
    given, mark_of_sitting = marked.responses, check_unapplied(rows, sitting)
    if seating:  # an item that was dropped or credited is flawed, and says nothing about the others
        marked = replace(marked, responses=given.where(seating.having(given, *SCORED, Role.PRETEST)))
    taken = seating.names if seating else sitting.labels("form") if sitting.persons.find("form") else None
    models = listed(tables, "model")
    done = onto_bank(
        marked.responses,
        old.form,
        [models.get(item, new_model or "") for item in ids],
        estimation,
        linking,
        screen,
        forms=taken,
        groups=sitting.labels(group) if group else None,
        points=points_of(stated, ids),
    )
    inputs = {"bank": file.source, "responses": responses, "key": key, "forms": forms and Path(forms) / SUMMARY}
    account = Account(sitting, marked, keys, reading, flags, dif, inputs, file.D or 1.0, old, scale_id)
    result = account.of(done.calibration, done.drifted)
    if result.summary.status != "converged":
        raise NotConverged(*(note for note in result.summary.notes if note.startswith("Do not")))

    table, summary, links = result.analysis.items, result.summary, []
    for screened in done.screens.values():
        health = anchor_health(screened.anchors)
        links.append(FormLink.of(screened.link, **anchor_facts(screened, screened.unscreened, health)))
        summary.notes += anchor_notes(screened, health, screen)
    if done.unscreened:
        summary.notes.append(f"Too few persons to screen or postequate: form {some(done.unscreened)}.")
    estimated, miskeyed = table["status"] == ESTIMATED, table["flags"].str.contains("wrong_key")
    if len(withheld := table["item_id"][estimated & miskeyed]):
        summary.notes.append(
            f"No new parameters were banked for {some(withheld)}. Update again from the old bank, with the right "
            "keys as --key, or with --no-flag wrong_key if they stand."
        )
    banked_now = table["item_id"][estimated & ~miskeyed].tolist()
    added = [item for item in banked_now if item not in old.form.rows]
    summary.command = "update"
    summary.update = Updated(added=added, drifted=done.drifted, links=links, linking=linking, screen=screen)
    decisions, both = postequate(seating, seating.raw(given), done.linked) if seating else (pd.DataFrame(),) * 2
    anchors = pd.concat({name: own.table for name, own in done.screens.items()}, names=["form", None])
    return replace(
        result,
        items=new_bank(old, tables, result, banked_now, sitting.answers, taken, mark_of_sitting, uses),
        covariance=pd.DataFrame(),
        anchors=anchors.reset_index("form").reset_index(drop=True),
        decisions=decisions,
        postequated=both,
    )


def _built_on(seating: Seating | None, old: Source) -> str | None:
    """The build's scale, which must be the bank's: its cuts mean nothing on another."""
    if not seating:
        return None
    issued = seating.issued
    if old.scale_id and issued.scoring.scale_id not in (None, old.scale_id):
        raise InputError(f"the forms are on scale {issued.scoring.scale_id!r}, but the bank is on {old.scale_id!r}")
    rows = np.array([old.form.rows.get(item, -1) for item in issued.listed.text("item_id")])
    both = (rows >= 0) & (issued.items.top_category > 0)
    gaps = abs(issued.items[both].difficulty - old.form.items.difficulty[rows[both]])
    if not (old.scale_id and issued.scoring.scale_id) and both.any() and np.median(gaps) > 0.01:
        raise InputError(f"the forms were not built from {old.form.name}: most of their difficulties differ from its")
    return issued.scoring.scale_id
