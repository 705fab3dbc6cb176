"""Do a folder's forms and tables still belong together?"""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ata.files.folder import DOMAIN_TABLES, FORMS, SUMMARY, TABLES
from ata.files.tables import read_table, read_text
from ata.workflows.check import form_rows
from ata.workflows.evaluate import written_name
from ata.workflows.preequate import preequate
from ata.workflows.result import Summary
from constraints.bank import BankSettings, read_items
from equating import InputError
from equating.errors import Problems


def verify(folder: str | Path) -> list[str]:
    """What is wrong, if anything. Every fingerprint and table is computed again from `forms.csv`."""
    folder = Path(folder)
    try:
        summary = Summary.model_validate_json(read_text(folder / SUMMARY))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise InputError(
            f"{folder / SUMMARY} is not a summary that this version reads: {where} {fault['msg']}"
        ) from None
    if not summary.forms:
        raise InputError(f"{folder} holds no forms: its status is {summary.status}")
    problems = Problems()
    with problems.at():
        _compare(folder, summary, problems)
    return problems.found


def _compare(folder: Path, summary: Summary, problems: Problems) -> None:
    scoring, listed = summary.conventions, read_table(folder / FORMS)
    items = read_items(listed, BankSettings(metric=scoring.metric))
    scoring = scoring.model_copy(update={"domains": scoring.domains and written_name(scoring.domains)})
    again = preequate(listed, items, form_rows(listed), scoring)
    issued = {form.form: form for form in summary.forms}
    for form in dict.fromkeys([*issued, *again.fingerprints]):
        if form not in issued or form not in again.fingerprints:
            problems.add(f"form {form} is in only one of {FORMS} and {SUMMARY}")
        elif again.fingerprints[form] != issued[form].fingerprint:
            problems.add(
                f"form {form}: its items, keys, parameters, cuts, scale or conventions have changed since its table "
                f"was issued ({issued[form].fingerprint} is now {again.fingerprints[form]}); reissue it with ata check"
            )
        elif again.raw_cuts[form] != issued[form].raw_cuts:
            problems.add(f"form {form}: {SUMMARY} has the raw cuts {issued[form].raw_cuts}, not {again.raw_cuts[form]}")
    problems.check()
    _compare_table(folder / TABLES, again.tables, problems)
    if scoring.domains:
        _compare_table(folder / DOMAIN_TABLES, again.domain_tables, problems)


def _compare_table(path: Path, right: pd.DataFrame, problems: Problems) -> None:
    stored = read_table(path, ["raw"])
    keys = [name for name in ("form", "domain", "raw") if name in right]
    wanted = {key: k for k, key in enumerate(zip(*(right[name].astype(str) for name in keys), strict=True))}
    found = list(zip(*(stored.text(name) for name in keys), strict=True))
    if sorted(found) != sorted(wanted):
        odd = sorted(set(found) ^ set(wanted)) or [key for key in wanted if found.count(key) > 1]
        named = ", ".join(f"{name} {value}" for name, value in zip(keys, odd[0], strict=True))
        raise InputError(f"{path} does not have exactly one row for each possible score: see {named}")
    right = right.iloc[[wanted[key] for key in found]]
    for name in right.columns.difference(keys):
        if pd.api.types.is_numeric_dtype(right[name]):
            same = np.isclose(stored.numbers(name), right[name].astype(float), rtol=1e-8, atol=1e-7, equal_nan=True)
        else:
            same = stored.text(name) == right[name].to_numpy()
        problems.add_each(
            f"{stored.place(row)}: {name} is {stored.text(name)[row]!r}, but the form gives {right[name].iloc[row]}"
            for row in np.flatnonzero(~same).tolist()
        )
