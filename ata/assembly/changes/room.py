"""How far one block's totals may move while every other block stays as it is."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from constraints.problem import Problem
from equating.base import TOLERANCE, Floats, Ints, Mask

_JUDGED = 600  # valid single swaps, at most


class Room:
    """A change is a vector of +1 and -1 by unit. It fits if `low <= matrix @ change <= high`.

    Only the scopes that hold the block count, so that other forms may still be waiting for their own changes.
    """

    def __init__(
        self, problem: Problem, selection: Mask, block: int, barred: Mask, windows: Floats | float = 0
    ) -> None:
        """`windows` holds a value for each auxiliary, for when the other forms do not agree on one."""
        rows, size, pool = problem.rows, problem.units.size, problem.blocks[block]
        self.problem, self.block, self.totals = problem, block, rows.totals(selection)
        used, held = problem.uses(selection), selection[block]
        least, most = problem.use_range(used)
        self.leaving = held & (barred[block] | (used[pool] > most[pool]))
        self.movable = held & ~self.leaving & (used[pool] > least[pool]) & (size > 0)
        self.spare = ~held & ~barred[block] & (used[pool] < most[pool]) & (size > 0)
        self.spare &= ~(problem.pools[pool].exclusive & used.any(axis=0))
        self.possible = not (self.leaving & (used[pool] <= least[pool])).any()

        own = rows.scopes[:, block] != 0
        lowest, highest = problem.within(~own).auxiliary_range(self.totals)
        shifts = np.sort([rows.shift(np.where(lowest > highest, windows, end)) for end in (lowest, highest)], axis=0)
        counts = rows.holds[own] & (rows.price == 0)
        ends = np.array(
            [np.where(counts, rows.low - shifts[1], -np.inf), np.where(counts, rows.high - shifts[0], np.inf)]
        )
        ends = np.sort((ends - self.totals[own]) / rows.scopes[own, block, None], axis=0)
        self.matrix, self.low, self.high = rows.coefficients, ends[0].max(axis=0), ends[1].min(axis=0)
        if problem.overlap and block in problem.overlap.blocks:
            others = [other for other in problem.overlap.blocks if other != block]
            self.matrix = csr_array(vstack([self.matrix, csr_array(selection[others] * size)]))
            self.low = np.append(self.low, np.full(len(others), -np.inf))
            self.high = np.append(self.high, problem.overlap.limit - problem.shared(selection)[block, others])
        # What a unit adds to the objective, where that is plain.
        pull = -np.append(problem.gains, 0)[rows.auxiliary] * rows.factor * counts.any(axis=0)
        self.gain = (pull * (np.isinf(rows.high) & (pull > 0))) @ rows.coefficients

    @property
    def at_fault(self) -> bool:
        return bool(self.leaving.any() or self.outside(0 * self.gain[:1]).any())

    def leave_to_others(self) -> None:
        """Ask only no worsening of the broken rows that this block cannot help, such as a pretest item's enemies."""
        moves = csr_array(self.matrix * (1.0 * self.spare - (self.movable | self.leaving)))
        self.low = np.where((moves > 0).sum(axis=1) == 0, self.low.clip(max=0), self.low)
        self.high = np.where((moves < 0).sum(axis=1) == 0, self.high.clip(0), self.high)

    def outside(self, moved: Floats) -> Floats:
        """How far each row is outside its limits, if they move by this much."""
        miss = np.maximum(self.low - moved, moved - self.high)
        return np.where(miss > TOLERANCE, miss, 0)

    def single_swaps(self, leaving: int) -> tuple[Ints, Floats, Floats]:
        """The units that can take this one's place, each with its cost in soft rows and the rest of its objective."""
        gone, entries = -self.matrix[:, [leaving]].toarray()[:, 0], self.matrix.tocoo()
        broken, moved = self.outside(gone) > 0, gone[entries.row] + entries.data
        after = (moved < self.low[entries.row] - TOLERANCE) | (moved > self.high[entries.row] + TOLERANCE)
        faults = broken.sum() + np.bincount(entries.col, 1.0 * after - broken[entries.row], len(self.spare))
        units = np.flatnonzero(self.spare & (faults == 0) & self.possible)
        units = units[np.argsort(-self.gain[units], kind="stable")[:_JUDGED]]
        each = eye_array(len(self.spare), format="csr")
        fits, penalty, objective = self.judge(each[units] - each[np.full(len(units), leaving)])
        return units[fits], penalty[fits], objective[fits]

    def judge(self, changes: csr_array) -> tuple[Mask, Floats, Floats]:
        """For each change: whether the windows hold, its cost in soft rows, and the rest of the objective."""
        rows = self.problem.rows
        added = csr_array(changes @ rows.coefficients.T)
        kept = (rows.auxiliary >= 0) | ((rows.price > 0) & (abs(added).sum(axis=0) > 0))
        part = replace(self.problem, rows=rows.only(kept))
        totals = self.totals[:, kept] + added[:, kept].toarray()[:, None] * rows.scopes[:, self.block, None]
        low, high = part.auxiliary_range(totals)
        penalty = part.rows.misses(totals).sum(axis=1) @ part.rows.price
        return np.all(low <= high + TOLERANCE, 1), penalty, part.choose(low, high) @ part.gains
