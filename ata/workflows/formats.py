"""From other programs' files to an item file, and from forms to other programs' files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import quote

import numpy as np
import pandas as pd

from ata.files.formats import qti
from ata.files.formats.covariance import read_matrix
from ata.files.formats.exports import mirt_table, winsteps_files
from ata.files.tables import TableSource, as_table
from ata.workflows.linking.sources import Calibration, ItemFile, has_parameters
from constraints.bank import Role, Table
from constraints.bank.bank import LOWEST, from_zero
from constraints.bank.forms import SCORED, has_role
from constraints.bank.joins import renamed, unmatched_notes, with_attributes
from constraints.bank.plausibility import warn
from constraints.bank.table import heading_key
from constraints.bank.uncertainty import error_subject, notation
from equating import InputError
from equating.errors import some, suggest

Target = Literal["winsteps", "mirt", "qti"]


@dataclass(frozen=True)
class ImportResult:
    items: pd.DataFrame  # an item file, as text
    unmatched: pd.DataFrame  # item_id and problem, for each id that only one of the files has
    covariance: pd.DataFrame | None  # with labels such as I7:b


def import_items(
    source: TableSource | ItemFile,
    content: TableSource | None = None,
    *,
    content_id: str = "item_id",
    scale_id: str | None = None,
) -> ImportResult:
    """A calibration in our own columns, checked, and joined by id to any `content`. Doubts come as warnings."""
    file, unmatched = ItemFile.of(source), dict[str, str]()
    table = file.rows("items")
    if file.metric:
        warn([f"The parameters stay on the metric of {table.source}; declare it wherever they are used."])
    if content is not None:
        other = renamed(as_table(content, "content", [heading_key(content_id)]), {"item_id": content_id})
        table, unmatched = with_attributes(table, _with_points(other))
        if len(unmatched) == len(table):
            raise InputError("the two files have no id in common", *unmatched_notes(unmatched)[1:])
        warn(unmatched_notes(unmatched))
    has = has_parameters(table)
    if not has.any():
        raise InputError(f"{table.source} holds no item parameters; {suggest('b', table.columns)}")
    if idle := [item for item in table.text("item_id")[~has] if item not in unmatched]:
        warn([f"{table.source}: {len(idle)} items have no parameters: {some(idle)}."])
    rows, lowest = from_zero(table.take(has))
    read = Calibration.read(file, rows, table.source)
    items, matrix = read.attributes.assign(scale_id=read.scale_name(scale_id)), None
    if file.covariance is not None and read.form.errors:
        items = items.drop(columns=[name for name in items.columns if error_subject(name)])
        errors = notation(read.bank).error_columns(read.form.errors)
        items = items.assign(**{name: pd.Series(own).map("{:.12g}".format, "ignore") for name, own in errors.items()})
        matrix = pd.DataFrame(read_matrix(file.covariance, read.bank).columns).set_index("parameter")
        matrix = matrix.astype(float).reset_index()
    if lowest.any():
        items[LOWEST] = lowest.astype(str)
    rest = pd.DataFrame(renamed(table.take(~has), {"item_id": "item_id"}).columns).assign(scale_id="")
    items = pd.concat([items, rest[rest.columns.intersection(items.columns)]], ignore_index=True).fillna("")
    return ImportResult(items, pd.DataFrame(unmatched.items(), columns=["item_id", "problem"]), matrix)


def _with_points(table: Table) -> Table:
    """Decimal commas cannot be told in the CSV that is written. A key or a list of ids, such as 1,3, stays as it is."""
    changed = {
        heading: np.array([cell.replace(",", ".") for cell in cells], dtype=object)
        for heading, cells in (table.columns.items() if table.decimal_comma else ())
        if not re.search(r"key|enem|exclu|(^|_)ids?$", heading_key(heading))
        and all(re.fullmatch(r"([+-]?\d*,?\d+)?", cell) for cell in table.categories(heading))
        and any("," in cell for cell in table.categories(heading))
    }
    if changed:
        warn([f"{table.source}: decimal commas are written as points in {some(changed)}."])
    return table.having(table.columns | changed)


def export(folder: str | Path, to: Target) -> dict[str, bytes]:
    """Files for each form of a build, by name. The forms must still be those that their tables were issued for."""
    from ata.workflows.forms.verify import Issued  # which brings the whole build with it, and import needs none of that

    if to not in get_args(Target):
        raise InputError(f"cannot export to {to!r}; {suggest(to, get_args(Target))}")
    issued, files = Issued.read(Path(folder)), dict[str, bytes]()
    if to != "qti" and not issued.scoring.calibrated:
        raise InputError(f"the forms in {folder} have no IRT parameters to export")
    if to != "qti" and issued.scoring.metric:
        warn([f"The parameters are exported in logits, not on the metric that {folder} was built with."])
    listed, stems = issued.listed, {name: f"form-{quote(name, safe='')}" for name in issued.forms}
    if len({stem.lower() for stem in stems.values()}) < len(stems):
        raise InputError("two forms' names differ only in letter case, so their files would replace each other")
    scale_id = issued.scoring.scale_id
    prints = {form.form: form.fingerprint for form in issued.summary.forms}
    for name, form in issued.forms.items():
        ids, items, scored = listed.text("item_id")[form.items], issued.items[form.items], has_role(form.roles, *SCORED)
        if credited := listed.text("item_id")[form.having(Role.CREDITED)].tolist():
            raise InputError(
                f"form {name}: the points that everyone gets for {some(credited)} cannot be exported, so the scores "
                "would not fit its table; export the version before the credit, from the folder versions"
            )
        if to == "qti":
            hrefs = listed.text("href")[form.items] if listed.find("href") else [""] * len(ids)
            references = map(qti.Reference, ids, form.roles, (items.weight * scored).tolist(), hrefs)
            files[f"{stems[name]}.xml"] = qti.assessment_test(name, prints[name], list(references))
        elif to == "mirt":
            files[f"{stems[name]}-mirt.csv"] = mirt_table(ids[scored].tolist(), items[scored], scale_id).encode()
        else:
            title = f"{re.sub(r'[^A-Za-z0-9.-]+', ' ', f'Form {name}')} {prints[name]}"
            texts = winsteps_files(stems[name], title, ids.tolist(), items, scored, scale_id)
            files |= {own: text.encode() for own, text in texts.items()}
    return files
