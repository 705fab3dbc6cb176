"""From a target for the objective to fixed limits on every row, which is all that the search knows.

The objective is a sum of *terms*: one for each auxiliary that has a cost, and last, minus the cost of the soft rows.
"""

import numpy as np

from ata.assembly.bound import Guide
from ata.assembly.search import Limits
from constraints.problem import Problem
from equating.base import Floats, Mask


class Aim:
    def __init__(self, problem: Problem, guide: Guide, random: np.random.Generator) -> None:
        self.problem, self.random = problem, random
        self._costed = np.flatnonzero(problem.gains)
        self._integer = np.array([y.integer for y in problem.auxiliaries], dtype=bool)
        self._prices = np.unique(problem.rows.price[problem.rows.price > 0])
        self._pooled = guide.totals(problem.rows)
        self._best = np.append(problem.best_gains[self._costed], 0.0)
        self._movable = np.append(np.ones(len(self._costed), dtype=bool), len(self._prices) > 0)
        self.ideal = self._terms(self._pooled)
        self.reset()

    def reset(self, scatter: float = 0.0) -> None:
        """Centre each window on the LP's forms, give or take `scatter` times its width."""
        low, high = self.problem.auxiliary_range(self._pooled)
        self._windows = low + (high - low) * (self.random.normal(0.5, scatter, len(low)) if scatter else 0.5)

    def follow(self, selection: Mask, wander: bool = False) -> None:
        """Centre each window on the forms as they now are, or let it wander among them."""
        low, high = self.problem.auxiliary_range(self.problem.rows.totals(selection))
        self._windows = low + (high - low) * (self.random.random(len(low)) if wander else 0.5)

    def below_ideal(self, target: float) -> Floats:
        """The LP's terms, which share its distance from the target."""
        return np.asarray(self.ideal - (self.ideal.sum() - target) * self._movable / max(self._movable.sum(), 1))

    def near(self, target: float, selection: Mask, trade: bool = False) -> Floats:
        """The selection's terms, moved to add up to the target; in a trade, one gains at the cost of another."""
        terms, random, movable = self._terms(self.problem.rows.totals(selection)), self.random, self._movable
        need, order = target - terms.sum(), random.permutation(np.flatnonzero(movable))
        if trade and len(order) > 1:
            lump = len(self._prices) and random.random() < 0.5
            given = random.choice(self._prices) if lump else abs(self.ideal - terms).sum() * random.random() ** 3 / 2
            given = min(given, max((self._best - terms)[order[:-1]].sum() - need, 0))
            terms[order[-1]], need = terms[order[-1]] - given, need + given
        for k in order:
            step = min(self._best[k] - terms[k], need)
            terms[k], need = terms[k] + step, need - step
        return terms

    def auxiliaries(self, terms: Floats) -> Floats:
        values, gains = self._windows.copy(), self.problem.gains[self._costed]
        values[self._costed] = terms[:-1] / gains
        whole = values.round()
        whole[self._costed] = np.sign(gains) * np.ceil(np.sign(gains) * values[self._costed] - 1e-9)
        return np.where(self._integer, whole, values)

    def limits(self, terms: Floats) -> Limits:
        rows, auxiliaries = self.problem.rows, self.auxiliaries(terms)
        shift = rows.shift(auxiliaries)
        return Limits(rows.low - shift, rows.high - shift, float(self.problem.gains @ auxiliaries - terms.sum()))

    def _terms(self, totals: Floats) -> Floats:
        problem = self.problem
        gained = problem.gains * problem.choose(*problem.auxiliary_range(totals))
        return np.append(gained[self._costed], -problem.rows.misses(totals).sum(axis=0) @ problem.rows.price)
