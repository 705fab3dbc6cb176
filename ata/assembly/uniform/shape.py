"""What each form must be, and what it may share with the others."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from constraints.problem import Problem, Units
from equating.base import Floats, Ints

MOST_FORMS = 1_000_000  # in one run; as a unit's uses, it stands for no limit
EVEN = 1.5  # times the floor: the highest exposure that counts as even


@dataclass(frozen=True)
class Shape:
    """A form is a 0/1 vector x over the units, with low <= matrix @ x <= high."""

    pair: Problem  # of two forms, so that it has the rows that tie forms together
    matrix: csr_array
    low: Floats
    high: Floats
    max_uses: Ints  # of each unit
    overlap: int  # items; fewer than any form has
    length: tuple[int, int]

    @classmethod
    def of(cls, pair: Problem, max_uses: Ints, overlap: int, length: tuple[int, int]) -> "Shape":
        """Without the windows on the highest form minus the lowest, so that its bounds hold wherever those lie."""
        rows = pair.rows.only(pair.rows.auxiliary < 0)
        return cls(pair, rows.coefficients, rows.low, rows.high, max_uses, overlap, length)

    @property
    def units(self) -> Units:
        return self.pair.units

    @property
    def contested(self) -> bool:
        """Whether a form can rule out any other than itself."""
        return self.overlap < self.length[1] - 1 or bool((self.max_uses % MOST_FORMS).any())

    def centred(self, average: Floats) -> "Shape":
        """With each window fixed about this average form, since a form that has been issued cannot follow it."""
        rows, bases = self.pair.rows, np.zeros(len(self.pair.auxiliaries))
        windows = rows.only(rows.auxiliary >= 0)
        bases[windows.auxiliary] = ((windows.low + windows.high) / 2 - windows.coefficients @ average) / windows.factor
        shift = rows.shift(np.where([base.integer for base in self.pair.auxiliaries], bases.round(), bases))
        return replace(self, matrix=rows.coefficients, low=rows.low - shift, high=rows.high - shift)
