"""Composite scores for a battery, whose parts have independent errors, and classical intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from equating.base import TOLERANCE, Floats, Ints
from equating.errors import InputError


class Scores(NamedTuple):
    score: Floats
    se: Floats
    low: Floats
    high: Floats


def sem(reliability: float, sd: float) -> float:
    if not (0 <= reliability <= 1 and sd > 0):
        raise InputError(f"reliability must be from 0 to 1 and the SD above 0, but they are {reliability:g} and {sd:g}")
    return float(sd * np.sqrt(1 - reliability))


def interval(score: ArrayLike, se: ArrayLike, confidence: float = 0.95) -> Scores:
    score, se = np.broadcast_arrays(np.asarray(score, dtype=float), np.asarray(se, dtype=float))
    reach = NormalDist().inv_cdf(1 - _tail(confidence)) * se
    return Scores(score, se, score - reach, score + reach)


def weighted(parts: Floats, se: Floats, weights: Floats, confidence: float = 0.95) -> Scores:
    """`parts` and `se` are indexed [person, part]."""
    return interval(parts @ weights, np.sqrt(se**2 @ weights**2), confidence)


def reliability(se: Floats, variance: float) -> float | None:
    """The share of the composite's variance that is not error: Mosier's formula, for a weighted sum."""
    return float(1 - np.mean(se**2) / variance) if variance > TOLERANCE else None


@dataclass(frozen=True)
class Lookup:
    """A composite for every combination of its axes' scores. An axis is a part, or the sum of the parts."""

    axes: Sequence[Floats]  # rising
    composites: Floats

    def rows(self, scores: Floats) -> Ints:
        """The index of each [person, axis] score on its axis, or -1."""
        found = []
        for axis, own in zip(self.axes, scores.T, strict=True):
            nearest = np.searchsorted(_halfway(axis), own)
            found.append(np.where(abs(axis[nearest] - own) <= TOLERANCE, nearest, -1))
        return np.column_stack(found)

    def scores(self, scores: Floats, se: Floats, confidence: float = 0.95) -> Scores:
        """The error and interval are those of the entry that is read when normal error is added to each score.

        A slope would not do, as these tables have steps, floors and ceilings.
        """
        from scipy.special import ndtr  # slow to import, and only a lookup needs it

        if ((rows := self.rows(scores)) < 0).any():
            raise InputError("a score is not in the lookup table")
        values, entry = np.unique(self.composites.ravel(), return_inverse=True)
        tails = [_tail(confidence), 1 - _tail(confidence)]

        def spread(person: Floats) -> list[float]:
            chances = [
                np.diff(ndtr((_halfway(axis) - score) / max(error, TOLERANCE)), prepend=0, append=1)
                for axis, score, error in zip(self.axes, *person.reshape(2, -1), strict=True)
            ]
            chance = np.bincount(entry, reduce(np.multiply.outer, chances).ravel())
            ends = np.searchsorted(chance.cumsum(), tails).clip(max=len(values) - 1)
            return [float(chance @ (values - chance @ values) ** 2) ** 0.5, *values[ends]]

        distinct, person = np.unique(np.hstack([scores, se]), axis=0, return_inverse=True)
        error, low, high = np.array([spread(own) for own in distinct])[person.ravel()].T
        score = self.composites[tuple(rows.T)]
        return Scores(score, error, np.minimum(low, score), np.maximum(high, score))


def _halfway(axis: Floats) -> Floats:
    return (axis[1:] + axis[:-1]) / 2


def _tail(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise InputError(f"the confidence is {confidence:g}; give a share, such as 0.95")
    return (1 - confidence) / 2
