"""Drop or credit a flawed item after administration."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ata.files.folder import AUDIT
from ata.files.tables import read_table
from ata.workflows.forms.describe import form_summaries, frames
from ata.workflows.forms.evaluate import versions
from ata.workflows.forms.preequate import preequate
from ata.workflows.forms.result import Result
from ata.workflows.forms.verify import Issued
from ata.workflows.review.revision import record, require_on_forms
from constraints.bank import Bank, BankSettings, Form, Role, read_roles
from constraints.bank.uncertainty import read_errors
from constraints.blueprint.limits import as_list
from equating import InputError


def rescore(
    folder: str | Path,
    item: str | Sequence[str],
    action: Literal["drop", "credit"],
    *,
    reason: str,
    form: str | Sequence[str] = (),
) -> Result:
    """The next version of the tables. It uses the folder alone, so later changes to the bank cannot enter them."""
    started, issued, items, names = time.monotonic(), Issued.read(Path(folder)), as_list(item), as_list(form)
    require_on_forms(issued, items, names, reason)
    listed, role = issued.listed, {"drop": Role.DROPPED, "credit": Role.CREDITED}[action]
    if not issued.scoring.calibrated or not items:
        raise InputError(
            f"name the item to {action}" if issued.scoring.calibrated else "these forms have no tables to reissue"
        )
    roles, ids = read_roles(listed), listed.text("item_id")
    rows = listed.among("item_id", items) & listed.among("form", names or issued.forms)
    for row in np.flatnonzero(rows & ((roles == Role.PRETEST) | (roles == role)))[:1]:
        raise InputError(f"item {ids[row]!r} already has the role {roles[row]} on form {listed.text('form')[row]}")
    roles = np.where(rows, role.value, roles)
    forms = {name: Form(own.items, roles[own.items]) for name, own in issued.forms.items()}
    scored = preequate(listed, issued.items, forms, issued.scoring)
    every = np.ones(len(listed), dtype=bool)
    errors = read_errors(
        Bank(listed, issued.items, every, ~every, roles != Role.PRETEST, BankSettings(metric=issued.scoring.metric), 0)
    )
    broken = [own.form for own in issued.summary.forms if not own.met]
    changes = {
        "command": "replace",
        "forms": form_summaries(issued.items, errors, forms, issued.scoring, scored, broken),
        "status": "rules_broken" if issued.summary.status == "rules_broken" else "feasible",
        "seconds": round(time.monotonic() - started, 3),
        "versions": versions(),
        "notes": [],
    }
    result = Result(
        issued.summary.model_copy(
            update=changes | dict.fromkeys(["objective", "bound", "gap", "binding", "stopped_by"])
        ),
        forms=pd.DataFrame(listed.columns | {listed.heading("role"): roles}).assign(
            position=listed.numbers("position").astype(int)
        ),
        audit=_audit(Path(folder, AUDIT)),
        supersedes=issued.digest,
        **frames(listed, issued.items, forms, issued.scoring, scored),
    )
    changed = {name: {"removed": ids[own.items[rows[own.items]]].tolist()} for name, own in forms.items()}
    record(result, issued.summary, changed, action=action, reason=reason, items=items, forms=names)
    return result


def _audit(path: Path) -> pd.DataFrame:
    table = read_table(path, ["rule"])
    numbers = {name: table.numbers(name) for name in ("min", "max", "achieved", "missed_by")}
    return pd.DataFrame(
        table.columns | numbers | {name: table.among(name, ["True", "TRUE"]) for name in ("met", "soft")}
    )
