"""The reporting scale."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat, model_validator

from equating.base import TOLERANCE, Floats, Ints, Settings
from equating.errors import InputError


def half_up(scores: Floats) -> Ints:
    return np.floor(scores + 0.5 + TOLERANCE).astype(int)


At = TypeVar("At")


class ScaleKeys(Settings, Generic[At]):
    """A line (`slope`, `intercept`), or straight pieces `through` (theta, score) points."""

    slope: PositiveFloat | None = None
    intercept: float | None = None
    through: tuple[tuple[At, float], ...] = ()
    lowest: int | None = None
    highest: int | None = None
    pin_ends: bool = False  # zero reports `lowest`, and a perfect score `highest`


class Scale(ScaleKeys[float]):
    """The keys, with every point at a theta."""

    @model_validator(mode="after")
    def _is_one_rising_line(self) -> Self:
        line = (self.slope is not None, self.intercept is not None)
        if not (len(self.through) >= 2 and not any(line)) and not (all(line) and not self.through):
            raise ValueError("give either slope and intercept, or two or more points in through")
        if any(a[0] >= b[0] or a[1] >= b[1] for a, b in pairwise(sorted(self.through))):
            raise ValueError("the points in through must have different thetas, and scores that rise with them")
        if self.lowest is not None and self.highest is not None and self.lowest >= self.highest:
            raise ValueError("lowest must be below highest")
        if self.pin_ends and None in (self.lowest, self.highest):
            raise ValueError("pin_ends needs lowest and highest")
        return self

    def unrounded(self, theta: ArrayLike) -> tuple[Floats, Floats]:
        """The score at each theta, and the scale's slope there. The end pieces run on."""
        at = np.asarray(theta, dtype=float)
        if self.slope is not None and self.intercept is not None:
            return self.slope * at + self.intercept, np.full(at.shape, self.slope)
        knots, scores = np.array(sorted(self.through)).T
        piece = np.searchsorted(knots[1:-1], at, side="right")
        slope = (np.diff(scores) / np.diff(knots))[piece]
        return scores[piece] + slope * (at - knots[piece]), slope

    def rounded(self, theta: ArrayLike) -> Ints:
        return half_up(self.unrounded(theta)[0])

    def cut_scores(self, cuts: Sequence[float]) -> Ints:
        """The reported score of each rising cut, if every level has a score of its own to report."""
        scores = self.rounded(cuts)
        if (np.diff(scores) < 1).any():
            raise InputError(f"two cuts round to one scale score ({scores.tolist()}); use a finer scale")
        if self.lowest is not None and (scores <= self.lowest).any():
            raise InputError(f"the cut score {scores[0]} must be above lowest ({self.lowest})")
        if self.highest is not None and (scores > self.highest).any():
            raise InputError(f"the cut score {scores[-1]} must not be above highest ({self.highest})")
        return scores
