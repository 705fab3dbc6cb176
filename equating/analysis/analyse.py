"""Every statistic for every item of a calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from equating.analysis.classical import Classical, ranked, ratio, reliability
from equating.analysis.dif import linn_harnisch, mantel_haenszel
from equating.analysis.fit import Residuals, s_x2
from equating.analysis.flags import Flags, distractors, flagged
from equating.analysis.persons import person_scores
from equating.base import Floats, Ints, Mask, Texts
from equating.calibration import Calibration
from equating.calibration.estimable import ALL_CORRECT, ALL_WRONG, ESTIMATED
from equating.calibration.fit import displacement
from equating.distributions import Population, Quadrature
from equating.errors import InputError, suggest
from equating.models import Items, Notation
from equating.responses import Responses
from equating.scoring.estimates import Estimates

_STRATA = 40  # of theta, where raw scores are not comparable


class Comparison(NamedTuple):
    """Groups to compare for DIF. A person with a blank label is in none."""

    name: str
    labels: Texts
    reference: str | None = None  # by default the largest group

    def sides(self) -> tuple[str, list[str]]:
        """The reference group, and the focal ones."""
        groups = [str(label) for label in pd.Series(self.labels).value_counts().index if label != ""]
        if len(groups) < 2:
            raise InputError(f"DIF needs at least two groups, and {self.name} has {len(groups)}")
        if self.reference is not None and self.reference not in groups:
            raise InputError(f"{self.name} has no group {self.reference!r}; {suggest(self.reference, groups)}")
        reference = self.reference or groups[0]
        return reference, [group for group in groups if group != reference]


@dataclass(frozen=True)
class Analysis:
    items: pd.DataFrame  # a row for every item, estimated or not
    options: pd.DataFrame
    bins: pd.DataFrame  # observed and expected scores by tenths of theta
    dif: pd.DataFrame  # a row for each item and focal group
    booklets: pd.DataFrame  # with alpha
    persons: Estimates  # maximum likelihood


def analyse(
    responses: Responses,
    calibration: Calibration,
    flags: Flags | None = None,
    comparisons: Sequence[Comparison] = (),
    keyed: Mask | None = None,
    ignored_omits: Ints | int = 0,
    drifted: Sequence[str] = (),
) -> Analysis:
    """`keyed` marks the items whose options were scored by a key. `ignored_omits` counts those not in `responses`.

    `drifted` names the items that a screen of the anchors has already found.
    """
    flags, ids, usable, items = flags or Flags(), responses.ids, calibration.usable, calibration.items
    if not usable.any():
        raise InputError("no item has a slope above 0; are the keys right?")
    fewest, classical, given = (
        calibration.estimation.fewest,
        Classical(responses, calibration.top),
        responses.on(usable),
    )
    options = classical.options(np.zeros(len(ids), dtype=bool) if keyed is None else keyed)
    booklets, alpha_without = reliability(responses, fewest)
    omits = options[options["role"] == "omit"].set_index("item_id")["n"].reindex(ids, fill_value=0).to_numpy()

    persons = person_scores(items, given)
    theta = np.nan_to_num(persons.theta)
    residuals = Residuals(items, given.where(given.repeated(~persons.adjusted)), theta)
    models = calibration.models[usable]
    parameters = (Notation(items, models).names != "").sum(axis=1) - (models == "1pl")
    parameters *= calibration.status[usable] == ESTIMATED
    binned, bins = residuals.binned(parameters)
    by_sum = s_x2(items, given, lambda own: _population(calibration, own), parameters, fewest)
    precision = items.slope * np.sqrt(residuals.responses.by_item(residuals.variance))
    fit = residuals.mean_squares() | by_sum | binned | {"displacement_z": calibration.displacement[usable] * precision}

    stratum = responses.raw if not responses.booklet.any() else ranked(theta, _STRATA)
    dif = _dif(responses, calibration.top, stratum, residuals, comparisons, flags.dif_fewest)
    table = pd.concat(
        [
            _by_item(ids, {"model": calibration.models, "status": calibration.status}),
            _by_item(ids, {"converged": ~calibration.unsettled}),
            classical.items().set_axis(list(ids)),
            _by_item(ids, {"omit_rate": ratio(omits + ignored_omits, classical.n + ignored_omits)}),
            _by_item(ids, {"alpha_without": alpha_without}),
            distractors(options),
            _by_item(ids, {"extreme_b": _extreme(responses, calibration, persons)}),
            _by_item(ids, {"displacement": calibration.displacement}),
            _by_item(given.ids, fit),
            dif.groupby("item_id")["dif_class"].max().rename("dif"),
        ],
        axis=1,
    )
    table[["likely_key", "dif"]] = table[["likely_key", "dif"]].astype(object).fillna("")
    table = table.assign(flags=flagged(table, flags, drifted)).rename_axis("item_id").reset_index()
    return Analysis(table, options, bins, dif, booklets, persons)


def _by_item(ids: Texts, columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(dict(columns), index=list(ids))


def _population(calibration: Calibration, persons: Ints) -> Quadrature:
    layout, nodes = calibration.fit.layout, calibration.fit.theta
    assert nodes is not None  # the other methods take only Rasch items, which need no population
    groups, sizes = np.unique(calibration.group[persons], return_counts=True)
    each = [Population(mean=layout.mean[k], sd=layout.sd[k]).quadrature(nodes).weight for k in groups]
    return Quadrature(nodes, sizes @ np.array(each) / len(persons))


def _extreme(responses: Responses, calibration: Calibration, persons: Estimates) -> Floats:
    """For a Rasch item that all got right or all wrong, the difficulty of a score 0.3 less extreme, as in Winsteps."""
    wanted = np.isin(calibration.status, [ALL_CORRECT, ALL_WRONG]) & (calibration.models == "rasch")
    if not wanted.any():
        return np.full(len(wanted), np.nan)
    given = responses.where(wanted[responses.item] & (np.isfinite(persons.theta) & ~persons.adjusted)[responses.person])
    ones = np.ones(len(wanted), dtype=int)
    level = Items(1.0 * ones, np.zeros((len(ones), 1)), 0.0 * ones, ones == 0, ones)
    logit = persons.theta[None, None, given.person]
    return displacement(level, given.item, np.ones(len(given.item)), logit, given.counts)


def _dif(
    responses: Responses, top: Ints, stratum: Ints, residuals: Residuals, comparisons: Sequence[Comparison], fewest: int
) -> pd.DataFrame:
    tables = []
    for comparison in comparisons:
        reference, others = comparison.sides()
        for focal in others:
            sides = comparison.labels == reference, comparison.labels == focal
            if sides[1].sum() >= fewest:
                named = {"column": comparison.name, "reference": reference, "focal": focal}
                table = _by_item(responses.ids, named | mantel_haenszel(responses, top, stratum, *sides))
                table = table.join(_by_item(residuals.responses.ids, linn_harnisch(residuals, sides[1])))
                tables.append(table[table[["n_reference", "n_focal"]].min(axis=1) >= fewest])
    empty = pd.DataFrame({"dif_class": pd.Series(dtype=str)})
    return pd.concat(tables or [empty]).rename_axis("item_id").reset_index()
