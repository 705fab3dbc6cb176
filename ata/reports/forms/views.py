"""The tables that the page and the workbook both show."""

import pandas as pd

from ata.workflows.forms.result import Result
from constraints.audit import ITEMS_PER_SET
from equating import Scale

_EITHER_SIDE = 3  # rows below a raw cut, and from it upward


def at_cuts(result: Result) -> pd.DataFrame:
    """A row for each form and cut."""
    forms = result.summary.forms
    anchored, pretested = any(form.anchors for form in forms), any(form.pretest for form in forms)
    rows = [
        {
            "form": form.form,
            "cut": cut or None,
            "items": form.items,
            "anchors": form.anchors if anchored else None,
            "pretest": form.pretest if pretested else None,
            "points": form.points or None,
            "raw_cut": form.raw_cuts.get(cut),
            "raw_cut_se": form.raw_cut_error[cut].se if cut in form.raw_cut_error else None,
            "chance_raw_cut_differs": form.raw_cut_error[cut].chance_differs if cut in form.raw_cut_error else None,
            "expected_score": form.expected_score.get(cut),
            "information": form.information.get(cut),
            "sem": form.sem.get(cut),
            "reliability": form.reliability,
            **form.at(cut),
            **{f"rudner_{name}": value for name, value in (form.rudner.at(cut) if form.rudner else {}).items()},
            "met": form.met,
            "fingerprint": form.fingerprint,
        }
        for form in forms
        for cut in form.raw_cuts or [""]
    ]
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def rules(result: Result) -> pd.DataFrame:
    """Each limit once, with the range that the forms achieved and the forms that break it."""
    audit, keys = result.audit, ["rule", "detail", "min", "max", "soft"]
    audit = audit.assign(detail=audit["detail"].mask((audit["rule"] == ITEMS_PER_SET) & audit["met"], ""))
    groups = audit.groupby(keys, sort=False, dropna=False)
    frame = groups.agg(
        lowest=("achieved", "min"), highest=("achieved", "max"), missed_by=("missed_by", "max")
    ).reset_index()
    broken = audit.loc[~audit["met"], "form"].groupby(groups.ngroup())
    frame["broken_on"] = broken.agg(", ".join).reindex(frame.index).fillna("")
    frame["times_broken"] = broken.size().reindex(frame.index, fill_value=0)
    return frame.iloc[pd.factorize(frame["rule"])[0].argsort(kind="stable")]


def revisions(result: Result) -> pd.DataFrame:
    rows = [
        {
            "version": each.version,
            "time_utc": each.time[:16].replace("T", " "),
            "action": each.action,
            "reason": each.reason,
            "change": line,
        }
        for each in result.summary.revisions
        for line in [f"{a} and {b} are enemies." for a, b in each.enemies] + each.lines()
    ]
    return pd.DataFrame(rows)


def around_cuts(result: Result) -> pd.DataFrame:
    """The score-table rows on either side of each raw cut; `step` is 0 at the cut."""
    tables = result.tables
    if not any(form.raw_cuts for form in result.summary.forms):
        return pd.DataFrame()
    row_of = dict(zip(zip(tables["form"].tolist(), tables["raw"].tolist(), strict=True), tables.index, strict=True))
    owner = tables["form"].tolist()
    picked = [
        (row, cut, step)
        for form in result.summary.forms
        for cut, raw in form.raw_cuts.items()
        for step in range(-_EITHER_SIDE, _EITHER_SIDE)
        if 0 <= (row := row_of[form.form, raw] + step) < len(owner) and owner[row] == form.form
    ]
    rows, cuts, steps = zip(*picked, strict=True)
    return tables.iloc[list(rows)].assign(cut=cuts, step=steps)


def record(result: Result) -> list[tuple[str, str]]:
    """How the result was made, in words."""
    summary, scoring = result.summary, result.summary.conventions
    table, scale, population = scoring.table, scoring.scale, scoring.population
    methods = {
        "tcc": f"where the expected score equals the raw score; end scores moved {table.extreme:g} inward",
        "wle": "Warm's weighted likelihood estimate",
        "eap": f"summed-score EAP, with a normal prior of mean {table.prior.mean:g} and SD {table.prior.sd:g}",
    }
    policies = {
        "at_or_above": "the first score whose theta is at or above the cut",
        "nearest": "the score nearest to the exact score at the cut",
        "round_down": "the last score whose theta is at or below the cut",
    }
    stopped = summary.stopped_by and f"; stopped by {summary.stopped_by.replace('_', ' ')}; seed {summary.seed}"
    lines = {
        "Status": summary.status.replace("_", " ") + (stopped or ""),
        "Theta": scoring.calibrated and methods[table.method],
        "Raw cut": result.count
        and scoring.calibrated
        and (scoring.cuts or scoring.own_cuts)
        and policies[table.raw_cut],
        "Scale": scoring.calibrated
        and (
            _describe(scale)
            if scale
            else "that of the base form's table, by true-score equating"
            if scoring.base_form
            else "none was given"
        ),
        "D": scoring.D and f"{scoring.D:g}",
        "Bank metric": scoring.metric and f"{scoring.metric.slope:g} × theta + {scoring.metric.intercept:g}",
        "Scale id": scoring.scale_id,
        "Item weights": scoring.weights and f"column {scoring.weights}",
        "Population": population and f"normal, mean {population.mean:g}, SD {population.sd:g}",
    }
    stated = [(label, text) for label, text in lines.items() if isinstance(text, str)]
    return stated + provenance(summary.inputs, summary.versions)


def provenance(inputs: dict[str, dict[str, str]], versions: dict[str, str]) -> list[tuple[str, str]]:
    files = [
        (
            role.title() if role in ("spec", "bank", "forms") else role,
            f"{file.get('file', 'in memory')}, SHA-256 {file['sha256']}",
        )
        for role, file in inputs.items()
    ]
    return [*files, ("Versions", ", ".join(f"{name} {version}" for name, version in versions.items()))]


def _describe(scale: Scale) -> str:
    points = ", ".join(f"{score:g} at theta {theta:g}" for theta, score in scale.through)
    parts = [
        f"through {points}" if points else f"{scale.slope:g} × theta + {scale.intercept:g}",
        "rounded half up, never across a cut",
        *(
            f"{end} {score}"
            for end, score in (("lowest", scale.lowest), ("highest", scale.highest))
            if score is not None
        ),
        *["end scores pinned"] * scale.pin_ends,
    ]
    return "; ".join(parts)
