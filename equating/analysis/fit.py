"""How well the model fits each item."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from equating.analysis.classical import quantiles, ratio
from equating.analysis.persons import raw_is_sufficient
from equating.base import Floats, Ints, Mask
from equating.distributions import Quadrature
from equating.models import Items, score_moments
from equating.responses import Responses
from equating.responses.sums import ScoreSums, covering

BINS = 10
_CHUNK = 20_000  # responses


class Residuals:
    """Each response beside what is expected at the person's theta."""

    def __init__(self, items: Items, responses: Responses, theta: Floats) -> None:
        self.responses, self.theta, self.top = responses, theta, items.top_category
        moments, at = np.zeros((3, len(responses.item))), responses.repeated(theta)
        for start in range(0, len(responses.item), _CHUNK):
            part = slice(start, start + _CHUNK)
            if items.steps.shape[1] == 1:
                moments[:, part] = _right_or_wrong(items, responses.index[part], at[part])
            else:
                each = items[responses.index[part]]
                moments[:, part] = score_moments(each.probabilities_at(each.logits(at[None, part]))[:, 0], 2, 4)
        self.expected, self.variance, self.fourth = moments[0], moments[1].clip(1e-12), moments[2]
        self.residual = responses.score - self.expected

    def excess(self, persons: Mask | None = None) -> tuple[Floats, Floats]:
        """These persons' observed less expected score, as a share of each item's points, and its z."""
        given = self.responses
        counted = slice(None) if persons is None else np.flatnonzero(given.repeated(persons))
        item, values = given.index[counted], (None, self.residual[counted], self.variance[counted])
        n, excess, variance = (np.bincount(item, own, len(given.ids)) for own in values)
        return ratio(excess, n * self.top), ratio(excess, np.sqrt(variance))

    def mean_squares(self) -> dict[str, Floats]:
        """Infit and outfit, each with its z by the Wilson-Hilferty cube root (Wright and Masters, 1982)."""
        total, variance, squares = self.responses.by_item, self.variance, self.residual**2
        spread, n = self.fourth - variance**2, self.responses.counts.sum(axis=0)
        sums = {
            "infit": (total(variance), total(squares), total(spread)),
            "outfit": (1.0 * n, total(squares / variance), total(spread / variance**2)),
        }
        result: dict[str, Floats] = {}
        for name, (whole, observed, varying) in sums.items():
            square, sd = ratio(observed, whole), ratio(np.sqrt(varying.clip(0)), whole)
            result |= {name: square, f"{name}_z": ratio(3 * (np.cbrt(square) - 1), sd) + sd / 3}
        return result

    def binned(self, parameters: Ints) -> tuple[dict[str, Floats], pd.DataFrame]:
        """A chi-square over tenths of theta, as Yen's Q1, and each tenth's standardised residual."""
        given = self.responses
        cell = given.index * BINS + quantiles(given, self.theta, BINS)
        n, theta, observed, expected, variance = (
            np.bincount(cell, values, len(given.ids) * BINS).reshape(-1, BINS)
            for values in (None, given.repeated(self.theta), given.score, self.expected, self.variance)
        )
        z = np.nan_to_num(ratio(observed - expected, np.sqrt(variance)))
        largest = np.where(n.any(axis=1), z[np.arange(len(z)), abs(z).argmax(axis=1)], np.nan)
        used, points = n > 0, n * self.top[:, None]
        columns = {"n": n, "theta": ratio(theta, n), "observed": ratio(observed, points)}
        columns |= {"expected": ratio(expected, points), "residual_z": z}
        table = pd.DataFrame({"item_id": given.ids[used.nonzero()[0]]} | {k: v[used] for k, v in columns.items()})
        return _test("chi2", (z**2).sum(axis=1), used.sum(axis=1) - parameters) | {"residual_z": largest}, table


def _right_or_wrong(items: Items, item: Ints, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and the second and fourth central moments, in closed form, which is quicker."""
    odds, guessing = (
        np.exp((items.slope[item] * (theta - items.steps[:, 0][item])).clip(-600, 600)),
        items.guessing[item],
    )
    q = 1 / (1 + odds)
    right = (odds + guessing) * q
    variance = right * (1 - guessing) * q
    return right, variance, variance * (1 - 3 * variance)


def s_x2(
    items: Items, responses: Responses, population: Callable[[Ints], Quadrature], parameters: Ints, fewest: int
) -> dict[str, Floats]:
    """Orlando and Thissen (2000), summed over booklets. `population` gives the distribution of theta for persons."""
    statistic, groups = np.zeros((2, len(items)))
    for booklet in responses.booklets(fewest):
        own, raw = items[booklet.items], responses.raw[booklet.persons]
        # Where the raw score is sufficient the population plays no part, and far fewer nodes will do.
        theta, weight = covering(own) if raw_is_sufficient(own) else population(booklet.persons)
        joint = ScoreSums(own.probabilities(theta), weight, int(own.top_category.sum())).joint()
        cell = (raw[:, None] * joint.shape[1] + booklet.scores) * len(own) + np.arange(len(own))
        observed = np.bincount(cell.ravel(), minlength=joint.size).reshape(joint.shape)
        persons, marginal = observed[:, :, 0].sum(axis=1), joint[:, :, 0].sum(axis=1)
        rows = 1 + np.flatnonzero(((persons > 0) & (marginal > 1e-11))[1:-1])
        expected = joint[rows] * (persons[rows] / marginal[rows])[:, None, None]
        found = _merged(observed[rows], expected, own.top_category)
        statistic[booklet.items] += found[0]
        groups[booklet.items] += found[1]
    return _test("s_x2", statistic, groups * items.top_category - parameters)


def _merged(observed: Ints, expected: Floats, top: Ints) -> tuple[Floats, Ints]:
    """Pearson's chi-square and its groups. From the lowest raw score up, one at which some category expects less than
    one person joins its smaller neighbour, as in mirt.
    """
    absent = np.arange(observed.shape[1])[:, None] > top
    (held, last), statistic = np.zeros((2, 2, *absent.shape)), np.zeros(len(top))
    groups = np.zeros(len(top), dtype=int)

    def pearson(cells: Floats) -> Floats:
        return np.asarray(((cells[0] - cells[1]) ** 2 / cells[1].clip(1e-9)).sum(axis=0))

    sizes = observed[:, :, 0].sum(axis=1)
    for row, following in zip(np.stack([observed, expected], axis=1), np.append(sizes, np.inf)[1:], strict=True):
        held += row
        full = ((held[1] >= 1) | absent).all(axis=0)
        statistic += full * pearson(last)
        down = ~full & (groups > 0) & (last[0].sum(axis=0) <= following)
        last, held, groups = np.where(full, held, last + held * down), held * ~(full | down), groups + full
    return statistic + (groups > 0) * pearson(last), groups


def _test(name: str, statistic: Floats, freedom: Floats | Ints) -> dict[str, Floats]:
    values = np.where(freedom > 0, [statistic, freedom, chdtrc(freedom.clip(1), statistic)], np.nan)
    return dict(zip((name, f"{name}_df", f"{name}_p"), values, strict=True))
