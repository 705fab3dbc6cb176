"""The choices that decide a score table."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from equating.base import TOLERANCE, Ints, Settings
from equating.distributions import Population

# Where each policy leaves (expected score at the cut) - (raw cut). The open end is drawn in a little.
RAW_CUT_WINDOWS = {
    "at_or_above": (-1 + 2e-7, 0.0),
    "nearest": (-0.5, 0.5 - 2e-7),
    "round_down": (0.0, 1 - 2e-7),
}


class Grid(Settings):
    """Equally spaced quadrature nodes."""

    lowest: float
    highest: float
    points: int = Field(ge=3, le=2001)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.lowest >= self.highest:
            raise ValueError("lowest must be below highest")
        return self


class Conventions(Settings):
    method: Literal["tcc", "wle", "eap"] = "tcc"
    raw_cut: Literal["at_or_above", "nearest", "round_down"] = "at_or_above"
    extreme: float = Field(default=0.3, ge=0.01, le=0.5)  # tcc: how far the end scores move inward
    prior: Population = Population()  # eap
    quadrature: Grid | None = None  # eap; by default the prior's mean ± 6 SD, fine enough for the form

    @model_validator(mode="after")
    def _all_in_use(self) -> Self:
        if self.method != "eap" and (self.quadrature or self.prior != Population()):
            raise ValueError("prior and quadrature apply only to the method eap")
        return self

    def whole_cut(self, exact: ArrayLike) -> Ints:
        """The raw cut that the policy gives for the exact score at the cut."""
        return np.asarray(np.ceil(np.asarray(exact) - RAW_CUT_WINDOWS[self.raw_cut][1] - TOLERANCE), dtype=int)
