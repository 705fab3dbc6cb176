"""What forms are like, whatever blueprint they came from: their tables, figures, curves and overlap."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ata.workflows.forms.preequate import Preequated, credited_points
from ata.workflows.forms.result import FormSummary, Indices, Scoring
from constraints.bank import Form, Role, Table
from constraints.blueprint.limits import membership
from equating import Decisions, Items, ScoreTable, cut_uncertainty, lee, reliability, rudner
from equating.base import Floats, Ints
from equating.decisions import nodes_for
from equating.models import ParameterErrors
from equating.scoring import CutUncertainty


def form_summaries(
    items: Items,
    errors: ParameterErrors | None,
    forms: Mapping[str, Form],
    scoring: Scoring,
    scored: Preequated,
    broken: Collection[str],
) -> list[FormSummary]:
    summaries, tables = [], dict(iter(scored.tables.groupby("form"))) if errors and len(scored.tables) else {}
    for name, form in forms.items():
        own, cuts, raw_cuts = items[form.scored], scoring.cuts_of(name), scored.raw_cuts[name]
        credit = credited_points(items, form)
        fields: dict[str, Any] = {
            "form": name,
            "fingerprint": scored.fingerprints[name],
            "items": len(own),
            "anchors": len(form.having(Role.ANCHOR)),
            "pretest": len(form.having(Role.PRETEST)),
            "points": int(own.points.sum()) + credit,
            "met": name not in broken,
            "raw_cuts": raw_cuts,
        }
        thetas, nodes = list(cuts.values()), None
        if scoring.population and scoring.calibrated:
            nodes = nodes_for([own], thetas, scoring.population)
            fields["reliability"] = reliability(own, nodes)
        if cuts and raw_cuts:
            expected, _, information = own.curves(thetas)
            by_cut = {"expected_score": expected + credit, "information": information, "sem": information**-0.5}
            if nodes:
                fields |= dict(indices(lee(own, thetas, [raw - credit for raw in raw_cuts.values()], nodes), cuts))
                fields["rudner"] = indices(rudner(own, thetas, nodes), cuts)
            fields |= {key: dict(zip(cuts, values.tolist(), strict=True)) for key, values in by_cut.items()}
        if errors and cuts and errors.known[form.scored].all():
            rows = tables[name].assign(raw=tables[name]["raw"] - credit)
            found = {
                cut: cut_uncertainty(
                    own, errors[form.scored], at, scoring.table, ScoreTable(rows, {cut: raw_cuts[cut] - credit})
                )
                for cut, at in cuts.items()
            }
            fields["raw_cut_error"] = {cut: each and _credited(each, credit) for cut, each in found.items()}
        summaries.append(FormSummary.model_validate(fields))
    return summaries


def indices(decisions: Decisions, cuts: Collection[str]) -> Indices:
    return Indices(
        consistency=decisions.consistency,
        kappa=None if np.isnan(decisions.kappa) else decisions.kappa,
        accuracy=decisions.accuracy,
        pass_rate=dict(zip(cuts, decisions.pass_rates, strict=True)),
        false_pass=dict(zip(cuts, decisions.false_pass, strict=True)),
        false_fail=dict(zip(cuts, decisions.false_fail, strict=True)),
    )


def _credited(error: CutUncertainty, credit: int) -> CutUncertainty:
    return replace(
        error, raw_cut=error.raw_cut + credit, interval=(error.interval[0] + credit, error.interval[1] + credit)
    )


def frames(
    table: Table, items: Items, forms: Mapping[str, Form], scoring: Scoring, scored: Preequated
) -> dict[str, Any]:
    """The parts of a result that need no blueprint."""
    names, codes = list(forms), table.coded("item_id")[0]
    held = _held([codes[form.scored] for form in forms.values()], len(table))
    return {
        "tables": scored.tables,
        "domain_tables": scored.domain_tables,
        "curves": _curves(items, forms, scoring) if scoring.calibrated else pd.DataFrame(),
        "overlap": pd.DataFrame((held @ held.T).toarray().astype(int), names, names),
    }


def charted(cuts: Iterable[float]) -> Floats:
    """The thetas at which curves are drawn."""
    ends = list(cuts) or [-1, 1]
    return np.linspace(np.floor(min(ends) - 2.5), np.ceil(max(ends) + 2.5), 61)


def _curves(items: Items, forms: Mapping[str, Form], scoring: Scoring) -> pd.DataFrame:
    theta = charted(cut for name in forms for cut in scoring.cuts_of(name).values())
    held = _held([form.scored for form in forms.values()], len(items))
    used = np.unique(held.indices)
    each = items[used].item_curves(theta)
    expected, information = ((held[:, used] @ curve.T).ravel() for curve in (each.expected, each.information))
    return pd.DataFrame(
        {
            "form": np.repeat(list(forms), len(theta)),
            "theta": np.tile(theta, len(forms)),
            "expected_score": expected
            + np.repeat([credited_points(items, form) for form in forms.values()], len(theta)),
            "information": information,
            "sem": np.maximum(information, 1e-300) ** -0.5,
        }
    )


def _held(lists: list[Ints], size: int) -> csr_array:
    return membership(
        np.repeat(np.arange(len(lists)), [len(own) for own in lists]), np.concatenate(lists), (len(lists), size)
    )
