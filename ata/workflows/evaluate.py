"""From item lists to a result: the audit, the tables, and the figures that describe the forms."""

import platform
import re
import time
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ata.workflows.job import Job
from ata.workflows.preequate import preequate
from ata.workflows.result import FormSummary, Result, Scoring, Summary
from constraints.audit import audit, holdings
from constraints.bank.bank import WEIGHT
from constraints.bank.table import heading_key
from equating import lee
from equating.base import Ints

_LIBRARIES = ("formwright", "numpy", "scipy", "pandas", "numba", "ortools", "pulp")


def summarise(job: Job, started: float, used: int = 0, **fields: Any) -> Summary:
    return Summary(
        seconds=round(time.monotonic() - started, 3),
        versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        inputs=job.inputs,
        conventions=_scoring(job),
        bank={"items": job.bank.rows_in_file, "eligible": int(job.bank.eligible.sum()), "used": used},
        **fields,
    )


def evaluate(job: Job, forms: Mapping[str, Ints], started: float, **fields: Any) -> Result:
    """`forms` holds indexes into the bank, in the order given. `fields` go to the summary."""
    bank, scoring = job.bank, _scoring(job)
    scored = preequate(bank.table, bank.items, forms, scoring)
    findings = audit(job.requirements, forms, scored.raw_cuts)
    broken = set(findings.loc[~findings["met"], "form"])
    summaries = []
    for form, held in forms.items():
        items, cuts, raw_cuts = bank.items[held], list(scoring.cuts.values()), scored.raw_cuts[form]
        expected, _, information = items.curves(cuts)
        by_cut = {"expected_score": expected, "information": information, "sem": information**-0.5}
        indices = {}
        if scoring.population:
            decisions = lee(items, cuts, list(raw_cuts.values()), scoring.population)
            indices = {"consistency": decisions.consistency, "accuracy": decisions.accuracy}
            by_cut["pass_rate"] = np.array(decisions.pass_rates)
        named = {key: dict(zip(scoring.cuts, values.tolist(), strict=True)) for key, values in by_cut.items()}
        sizes = {"items": len(held), "points": int(items.points.sum())}
        own = {
            "form": form,
            "fingerprint": scored.fingerprints[form],
            "met": form not in broken,
            "raw_cuts": raw_cuts,
        }
        summaries.append(FormSummary.model_validate(own | sizes | named | indices))
    held_by = holdings(forms, len(bank))
    # The objective is read off the forms themselves, like everything else that is reported.
    objective = min(min(form.information.values()) for form in summaries)
    if fields.get("bound") is not None:
        fields["bound"] = max(fields["bound"], objective)  # the two sums may differ in their last digit
    tables = {
        "forms": _form_list(job, forms),
        "curves": _curves(job, list(forms), held_by),
        "overlap": pd.DataFrame((held_by @ held_by.T).toarray().astype(int), list(forms), list(forms)),
        "bank_use": _bank_use(job, held_by.sum(axis=0)),
    }
    summary = summarise(job, started, len(np.unique(held_by.indices)), objective=objective, forms=summaries, **fields)
    return Result(summary, tables=scored.tables, domain_tables=scored.domain_tables, audit=findings, **tables)


def written_name(column: str) -> str:
    """A bank column's name in `forms.csv`, which has some columns of its own."""
    return f"bank_{column}" if re.fullmatch(r"(bank_)*(form|position|role)", heading_key(column)) else column


def _scoring(job: Job) -> Scoring:
    spec, table = job.spec, job.bank.table
    return Scoring(
        cuts=job.requirements.thetas.cuts,
        scale=job.scale,
        table=job.requirements.conventions,
        metric=spec.bank.metric,
        weights=spec.bank.weights or table.find(WEIGHT),
        domains=spec.scoring.domains,
        D=job.bank.D,
        scale_id=table.text("scale_id")[0] if table.find("scale_id") else spec.scale_id,
        population=spec.theta_population(),
    )


def _form_list(job: Job, forms: Mapping[str, Ints]) -> pd.DataFrame:
    sizes = [len(held) for held in forms.values()]
    frame = job.bank.attributes(np.concatenate(list(forms.values())))
    frame = frame.rename(columns=written_name)
    frame.insert(0, "form", np.repeat(list(forms), sizes))
    frame.insert(1, "position", np.concatenate([np.arange(1, size + 1) for size in sizes]))
    frame.insert(3, "role", "operational")
    return frame


def _curves(job: Job, names: list[str], held_by: csr_array) -> pd.DataFrame:
    cuts = list(job.requirements.thetas.cuts.values())
    theta = np.linspace(np.floor(cuts[0] - 2.5), np.ceil(cuts[-1] + 2.5), 61)
    used = np.unique(held_by.indices)
    each = job.bank.items[used].item_curves(theta)
    expected, information = ((held_by[:, used] @ curve.T).ravel() for curve in (each.expected, each.information))
    return pd.DataFrame(
        {
            "form": np.repeat(names, len(theta)),
            "theta": np.tile(theta, len(names)),
            "expected_score": expected,
            "information": information,
            "sem": np.maximum(information, 1e-300) ** -0.5,
        }
    )


def _bank_use(job: Job, uses: Ints) -> pd.DataFrame:
    """What is left of each group of items that a form needs some of, and of the best items for each cut."""
    bank, cuts = job.bank, job.requirements.thetas.cuts
    groups = [("all eligible items", "", np.ones(len(bank)), float(job.spec.length))]
    for name, information in zip(cuts, bank.items.item_curves(list(cuts.values())).information, strict=True):
        best = information >= np.quantile(information[bank.eligible], 0.75)
        groups.append(("most informative quarter", f"at {name}", 1.0 * best, np.nan))
    for limits in job.requirements.limits[1:]:
        if limits.over == "items" and limits.averaged is None and (limits.values.data == 1).all():
            for k in np.flatnonzero(limits.low > 0):
                groups.append((limits.rule, limits.labels[k], limits.values[[k]].toarray()[0], limits.low[k]))
    rules, details, members, needed = zip(*groups, strict=True)
    counted = (np.array(members) * bank.eligible).astype(int)
    eligible, used = counted.sum(axis=1), counted[:, uses > 0].sum(axis=1)
    return pd.DataFrame(
        {
            "rule": rules,
            "detail": details,
            "eligible": eligible,
            "used": used,
            "unused": eligible - used,
            "needed_per_form": needed,
            "further_forms_at_most": (eligible - used) // np.array(needed),
        }
    )
