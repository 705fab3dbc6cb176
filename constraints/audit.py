"""The judge: every rule recomputed from item lists, in the user's units, without the solver's rows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from constraints.blueprint import Limits, Requirements
from constraints.blueprint.limits import membership
from equating.base import TOLERANCE, Floats, Ints

ALL_FORMS = "all"
ITEMS_PER_SET = "items per set"


class _Finding(NamedTuple):
    form: str
    rule: str
    detail: str
    min: float
    max: float
    achieved: float


def audit(
    requirements: Requirements, forms: Mapping[str, Ints], raw_cuts: Mapping[str, Mapping[str, int]]
) -> pd.DataFrame:
    """A row for each limit on each form: `form, rule, detail, min, max, achieved, met`.

    `forms` holds indexes into the bank, and `raw_cuts` the raw cuts of each form's own table.
    """
    names = list(forms)
    held = holdings(forms, len(requirements.bank))
    findings = [found for limits in requirements.limits for found in _limits(requirements, limits, names, held)]
    findings += _membership(requirements, names, held)
    order = {name: k for k, name in enumerate(names)}
    findings.sort(key=lambda found: order[found.form])
    if len(forms) > 1:
        findings += _across_forms(requirements, names, held, raw_cuts)
    frame = pd.DataFrame(findings).astype({"min": float, "max": float, "achieved": float})
    # A mean over no items is NaN, and breaks no limit.
    met = ~((frame["achieved"] < frame["min"] - TOLERANCE) | (frame["achieved"] > frame["max"] + TOLERANCE))
    return frame.replace([np.inf, -np.inf], np.nan).assign(met=met)


def holdings(forms: Mapping[str, Ints], bank_size: int) -> csr_array:
    """A 0/1 matrix [form, item]."""
    form = np.repeat(np.arange(len(forms)), [len(items) for items in forms.values()])
    return membership(form, np.concatenate(list(forms.values())), (len(forms), bank_size))


def _limits(requirements: Requirements, limits: Limits, names: list[str], held: csr_array) -> Iterator[_Finding]:
    counted = (held @ requirements.sets.T).sign() if limits.over == "sets" else held
    achieved = (counted @ limits.values.T).toarray()
    if limits.averaged is not None:
        counts = (held @ limits.averaged.T).toarray()
        achieved = achieved / np.where(counts, counts, np.nan)
    for form, values in zip(names, achieved, strict=True):
        if limits.brief:
            yield from _most(form, limits.rule, limits.labels, values, limits.high.max(initial=1))
        else:
            for row in zip(limits.labels, limits.low, limits.high, values, strict=True):
                yield _Finding(form, limits.rule, *row)


def _most(form: str, rule: str, labels: list[str], values: Floats, limit: float) -> Iterator[_Finding]:
    """Each value over the limit, or else the highest."""
    over = np.flatnonzero(values > limit + TOLERANCE)
    for k in over:
        yield _Finding(form, rule, labels[k], -np.inf, limit, values[k])
    if not len(over):
        yield _Finding(form, rule, "", -np.inf, limit, values.max(initial=0))


def _membership(requirements: Requirements, names: list[str], held: csr_array) -> Iterator[_Finding]:
    bank, sets = requirements.bank, requirements.blueprint.sets
    if bank.settings.where:
        barred = np.flatnonzero(~bank.eligible)
        for form, values in zip(names, held[:, barred].toarray(), strict=True):
            yield from _most(form, "ineligible items", bank.ids[barred].tolist(), values, 0)
    if not sets:
        return
    members = csr_array(requirements.sets * bank.eligible)
    whole = members.sum(axis=1)
    for form, taken in zip(names, (held @ members.T).toarray(), strict=True):
        if sets.items:
            for s in np.flatnonzero(taken):
                yield _Finding(form, ITEMS_PER_SET, requirements.set_names[s], *sets.items, taken[s])
        else:
            missing = (whole - taken) * (taken > 0)
            yield from _most(form, "items missing from a set", requirements.set_names, missing, 0)


def _across_forms(
    requirements: Requirements, names: list[str], held: csr_array, raw_cuts: Mapping[str, Mapping[str, int]]
) -> Iterator[_Finding]:
    blueprint, ids = requirements.blueprint, requirements.bank.ids.tolist()
    yield from _most(ALL_FORMS, "uses of an item", ids, held.sum(axis=0), blueprint.reuse.max_uses)
    if blueprint.sets and blueprint.sets.max_uses:
        uses = (held @ requirements.sets.T).sign().sum(axis=0)
        yield from _most(ALL_FORMS, "uses of a set", requirements.set_names, uses, blueprint.sets.max_uses)
    if blueprint.reuse.max_overlap is not None:
        first, second = np.triu_indices(len(names), 1)
        pairs = [f"forms {names[f]} and {names[g]}" for f, g in zip(first, second, strict=True)]
        shared = (held @ held.T).toarray()[first, second]
        yield from _most(ALL_FORMS, "overlap of two forms", pairs, shared, blueprint.reuse.max_overlap)
    for spread in requirements.spreads:
        yield _Finding(ALL_FORMS, spread.rule, spread.label, -np.inf, spread.within, np.ptp(held @ spread.values))
    if blueprint.parallel.raw_cut:
        for cut in requirements.thetas.cuts:
            raws = [raw_cuts[form][cut] for form in names]
            yield _Finding(ALL_FORMS, "same raw cut", f"at {cut}", -np.inf, 0, max(raws) - min(raws))
