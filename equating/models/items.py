"""One array representation for every item model, and the curves built on it.

A family supplies category probabilities P and their log-derivatives d(log P)/d(theta), each indexed
[category, theta, item]. Everything else is written once on top, and never divides by a probability
that may have underflowed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from equating.base import Floats, Ints, Mask


class Curves(NamedTuple):
    """Expected score, its derivative, and Fisher information."""

    expected: Floats
    gradient: Floats
    information: Floats


@dataclass(frozen=True)
class Items:
    """Parameters of any mix of models, on the logistic metric."""

    slope: Floats  # D * a
    steps: Floats  # [item, step]: b, or b1..bk; padded with infinity, a step that nobody takes
    guessing: Floats
    graded: Mask  # the steps are cumulative thresholds (GRM), not adjacent-category steps
    weight: Ints  # raw points for each step

    @classmethod
    def unscored(cls, size: int) -> "Items":
        """Items with no steps, which add no points and no information."""
        ones = np.ones(size, dtype=int)
        return cls(1.0 * ones, np.full((size, 1), np.inf), 0.0 * ones, ones == 0, ones)

    def __len__(self) -> int:
        return len(self.slope)

    def __getitem__(self, index: Ints | Mask) -> "Items":
        return Items(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def top_category(self) -> Ints:
        return np.asarray(np.isfinite(self.steps).sum(axis=1))

    @property
    def points(self) -> Ints:
        return self.weight * self.top_category

    @property
    def chance_score(self) -> float:
        return float((self.weight * self.guessing).sum())

    def probabilities(self, theta: ArrayLike) -> Floats:
        """Category probabilities, indexed [category, theta, item]."""
        at = np.atleast_1d(np.asarray(theta, dtype=float))
        result = np.zeros((self.steps.shape[1] + 1, len(at), len(self)))
        for members, p, _ in self._families(at):
            result[: len(p), :, members] = p
        return result

    def item_curves(self, theta: ArrayLike) -> Curves:
        """Each item's curves, indexed [theta, item]. Weights scale the score, not the information."""
        at = np.atleast_1d(np.asarray(theta, dtype=float))
        result = np.zeros((3, len(at), len(self)))
        for members, curves in self._family_curves(at):
            result[:, :, members] = curves
        return Curves(*result)

    def curves(self, theta: ArrayLike) -> Curves:
        """The test characteristic curve, its derivative, and the test information."""
        at = np.atleast_1d(np.asarray(theta, dtype=float))
        result = np.zeros((3, len(at)))
        for _, curves in self._family_curves(at):
            result += [curve.sum(axis=1) for curve in curves]
        return Curves(*result)

    def _family_curves(self, theta: Floats) -> Iterator[tuple[Mask, Curves]]:
        for members, p, log_derivative in self._families(theta):
            score = np.arange(1.0, len(p))[:, None] * self.weight[members]
            derivative = p * log_derivative
            yield (
                members,
                Curves(
                    np.einsum("kti,ki->ti", p[1:], score),
                    np.einsum("kti,ki->ti", derivative[1:], score),
                    np.einsum("kti,kti->ti", derivative, log_derivative),
                ),
            )

    def _families(self, theta: Floats) -> Iterator[tuple[Mask, Floats, Floats]]:
        top = self.top_category
        for members, family in (
            (top == 1, _dichotomous),
            ((top > 1) & ~self.graded, _partial_credit),
            ((top > 1) & self.graded, _graded),
        ):
            if members.any():
                items = self[members]
                steps = items.steps.T[: top[members].max(), None, :]
                yield members, *family(items, items.slope * (theta[:, None] - steps))


def _logistic(logit: Floats) -> tuple[Floats, Floats]:
    """P and 1 - P, each accurate in its own tail."""
    odds = np.exp(np.clip(logit, -600, 600))
    q = 1 / (1 + odds)
    return odds * q, q


def _dichotomous(items: Items, logit: Floats) -> tuple[Floats, Floats]:
    p, q = _logistic(logit[0])
    if not items.guessing.any():
        return np.stack([q, p]), np.stack([-items.slope * p, items.slope * q])
    wrong = (1 - items.guessing) * q
    right = p + items.guessing * q
    return np.stack([wrong, right]), np.stack([-items.slope * p, items.slope * p * wrong / right])


def _partial_credit(items: Items, logit: Floats) -> tuple[Floats, Floats]:
    exponent = np.concatenate([np.zeros_like(logit[:1]), logit.cumsum(axis=0)])
    p = np.exp(exponent - exponent.max(axis=0))
    p /= p.sum(axis=0)
    category = np.arange(len(p))[:, None, None]
    return p, items.slope * (category - (category * p).sum(axis=0))


def _graded(items: Items, logit: Floats) -> tuple[Floats, Floats]:
    edge = np.full_like(logit[:1], np.inf)
    above, below = _logistic(np.concatenate([edge, logit, -edge]))
    # Subtract in whichever tail is small, so that rare categories keep their digits.
    p = np.where(above[1:] > 0.5, below[1:] - below[:-1], above[:-1] - above[1:])
    return p, items.slope * (below[:-1] - above[1:])
