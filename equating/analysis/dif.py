"""Differential item functioning. Every signed statistic is below 0 where the item is harder for the focal group."""

import numpy as np
from scipy.special import chdtrc

from equating.analysis.classical import ratio
from equating.analysis.fit import Residuals
from equating.base import Floats, Ints, Mask, Texts
from equating.responses import Responses

_DELTA = 2.35  # ETS delta units in a logit


def mantel_haenszel(
    responses: Responses, top: Ints, stratum: Ints, reference: Mask, focal: Mask
) -> dict[str, Floats | Texts]:
    """The Mantel-Haenszel test with ETS classes; for items with more steps, Mantel's test with NAEP's classes."""
    side = np.select([reference, focal], [0, 1], 2)
    shape = 3, int(stratum.max()) + 1, len(responses.ids)
    cell, score = responses.repeated((side * shape[1] + stratum) * shape[2]) + responses.item, 1.0 * responses.score
    n, sums, squares = (
        np.bincount(cell, own, int(np.prod(shape))).reshape(shape)[:2] for own in (None, score, score**2)
    )
    counts, single = n.sum(axis=1), top == 1
    within = (squares.sum(axis=1) - ratio(sums.sum(axis=1) ** 2, counts)).sum(axis=0)
    pooled_sd = np.sqrt(ratio(within, counts.sum(axis=0) - 2))
    n, sums, squares = (values * (n > 0).all(axis=0) for values in (1.0 * n, sums, squares))
    total, points = n.sum(axis=0).clip(2), sums.sum(axis=0)

    excess = abs((sums[1] - n[1] * points / total).sum(axis=0))
    variance = (n.prod(axis=0) * (total * squares.sum(axis=0) - points**2) / (total**2 * (total - 1))).sum(axis=0)
    chi2 = ratio((excess - 0.5 * (single & (excess >= 0.5))) ** 2, variance)
    p = chdtrc(1, chi2)
    smd = ratio((sums[1] - n[1] * sums[0] / n[0].clip(1)).sum(axis=0), n[1].sum(axis=0))
    effect = ratio(smd, pooled_sd)

    # Robins, Breslow and Greenland (1986) give the variance of the log odds ratio.
    right, wrong = sums * single, (n - sums) * single
    r, s, agree = right[0] * wrong[1] / total, wrong[0] * right[1] / total, (right[0] + wrong[1]) / total
    R, S = r.sum(axis=0), s.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = R / S
        delta = -_DELTA * np.log(odds)
        se = _DELTA * np.sqrt(((agree / R + (1 - agree) / S) * (r / R + s / S)).sum(axis=0) / 2)
    large = np.isinf(delta) | ((abs(delta) >= 1.5) & (abs(delta) - 1 > 1.645 * se))
    moderate, large = np.where(single, [abs(delta) >= 1, large], [abs(effect) > 0.17, abs(effect) > 0.25])
    return {
        "n_reference": counts[0],
        "n_focal": counts[1],
        "odds_ratio": odds,
        "mh_d_dif": delta,
        "mh_d_dif_se": se,
        "chi2": chi2,
        "p": p,
        "smd": smd,
        "smd_effect": effect,
        "dif_class": _classes(p, p < 0.05, moderate, large),
    }


def linn_harnisch(residuals: Residuals, focal: Mask) -> dict[str, Floats | Texts]:
    """The focal group's observed less expected score, as a share of the item's points, under the common calibration."""
    difference, z = residuals.excess(focal)
    classes = _classes(z, abs(z) >= 2.58, abs(difference) >= 0.05, abs(difference) >= 0.10)
    return {"lh_difference": difference, "lh_z": z, "lh_class": classes}


def _classes(statistic: Floats, significant: Mask, moderate: Mask, large: Mask) -> Texts:
    cases = [np.isnan(statistic), significant & large, significant & moderate]
    return np.select(cases, ["", "C", "B"], "A").astype(object)
