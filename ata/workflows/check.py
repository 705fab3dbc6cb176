"""The same audit, tables and report for forms made elsewhere."""

import time
from dataclasses import replace

import numpy as np

from ata.assembly.bound import lp_bound
from ata.files.tables import TableSource, as_table
from ata.solvers import Stop
from ata.workflows.evaluate import evaluate
from ata.workflows.job import Job, SpecSource, digest, load
from ata.workflows.result import Result
from constraints.bank import Table, require_scored
from constraints.problem import compile_problem
from equating.base import Ints
from equating.errors import Problems, suggest

_SUGGESTED = 10  # unknown ids that get a nearest match, which is slow in a large bank


def check(spec: SpecSource, forms: TableSource, *, items: TableSource | None = None) -> Result:
    """Audit and preequate the forms listed in the columns `form` and `item_id` (and `position`, if there)."""
    started, problems, named = time.monotonic(), Problems(), []
    with problems.at():
        listed = as_table(forms, "forms")
        named = listed.text("item_id").tolist()
        rows = form_rows(listed)
    with problems.at():
        job = load(spec, items, also=named)
        index = {item: k for k, item in enumerate(job.bank.ids.tolist())}
        unknown = [row for row, item in enumerate(named) if item not in index]
        problems.add_each(
            f"{listed.place(row)}: item {named[row]!r} is not in {job.bank.table.source}; "
            + (suggest(named[row], job.bank.table.categories("item_id")) if k < _SUGGESTED else "")
            for k, row in enumerate(unknown)
        )
    problems.check()
    job = replace(job, inputs=job.inputs | {"forms": digest(forms)})
    held = np.array([index[item] for item in named])
    notes = [f"The spec asks for {job.spec.forms} forms; {len(rows)} were checked."] * (len(rows) != job.spec.forms)
    chosen = {form: held[own] for form, own in rows.items()}
    result = evaluate(job, chosen, started, command="check", status="feasible", bound=None, gap=None, notes=notes)
    summary = result.summary
    if not result.audit["met"].all():
        summary.status = "rules_broken"
    elif summary.objective and np.isfinite(bound := _bound(job, len(rows))):
        summary.bound = max(bound, summary.objective)
        summary.gap = 1 - summary.objective / summary.bound
    return result


def form_rows(listed: Table) -> dict[str, Ints]:
    """Each form's rows, in the order of their positions."""
    (codes, names), ids, problems = listed.coded("form"), listed.text("item_id"), Problems()
    problems.add_each(
        f"{listed.place(row)}: form is blank; name it on every row"
        for row in np.flatnonzero(listed.among("form", [""])).tolist()
    )
    require_scored(listed)
    first: dict[tuple[int, str], int] = {}
    problems.add_each(
        f"{listed.place(row)}: item {key[1]!r} is already on form {names[key[0]]}, "
        f"on row {listed.rows[first[key]]}; remove one"
        for row, key in enumerate(zip(codes.tolist(), ids.tolist(), strict=True))
        if first.setdefault(key, row) != row
    )
    position = listed.numbers("position", problems) if listed.find("position") else np.zeros(len(listed))
    problems.check()
    order = np.lexsort((position, codes))
    return dict(zip(names, np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=True))


def _bound(job: Job, forms: int) -> float:
    """What this many forms could reach at most, to set beside what they do."""
    return lp_bound(compile_problem(job.requirements.for_forms(forms)), Stop())
