"""What one form can be worth, given only its passages.

Here a *passage* is any unit that needs no stimulus. Any prices on a form's rows give a *cut*: a constant and a value
for each passage, with its best items at those prices, whose sum no form on those passages can pass (Benders).
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from ata.assembly.bound import Guide
from ata.assembly.pooling import pool
from ata.solvers import Milp, Stop
from ata.solvers.lp import optimise, relax
from constraints.problem import Problem
from equating.base import Floats, Ints, Mask

_MOST_ON_A_FORM, _MOST_IN_THE_BANK = 10, 600
_FIRST_ROWS = 30  # that get cuts of their own from the start


def few_passages(problem: Problem, guide: Guide) -> bool:
    """Whether there are several forms, all alike, each made of few enough passages to list their combinations."""
    passage = problem.eligible[0] & (problem.units.stimulus < 0)
    return bool(
        len(problem.forms) > 1
        and guide.classes.max() == 0
        and (problem.units.size[passage] != 1).any()
        and passage.sum() <= _MOST_IN_THE_BANK
        and guide.average[0, passage].sum() <= _MOST_ON_A_FORM
    )


class Ratings:
    """One form's LP is the pooled LP with each unit taken by all the forms or none. Rows that tie forms are priced."""

    def __init__(self, problem: Problem, stop: Stop) -> None:
        self.problem, self._stop = problem, stop
        pooled, forms = pool(problem), len(problem.forms)
        milp, units = pooled.milp, len(pooled.milp.unit)
        stimulus = problem.units.stimulus[milp.unit]
        self._heads, self._items = np.flatnonzero(stimulus < 0), np.flatnonzero(stimulus >= 0)
        self._owner = np.searchsorted(milp.unit[self._heads], np.where(stimulus < 0, milp.unit, stimulus))
        self._size = problem.units.size[milp.unit]
        self.uses = milp.upper[self._heads] / forms  # the share of the forms that may hold each passage

        # An item whose uses run out only with its passage's leaves the price to the passage.
        upper = milp.upper.copy()
        upper[self._items] += upper[self._items] >= upper[self._heads][self._owner[self._items]]
        lp = relax(replace(milp, upper=upper), stop)
        self.prices = forms * lp.reduced_costs[self._heads].clip(0)
        scopes = problem.rows.scopes
        spanning = np.bincount(pooled.scope_classes, (abs(scopes).sum(axis=1) != 1) | (scopes.max(axis=1) != 1))
        tying, local = np.append(spanning > 0, True)[milp.scope], self._read_sizes(milp)
        item_prices = np.zeros(len(upper))
        item_prices[self._items] = (lp.reduced_costs.clip(0) * (upper == milp.upper))[self._items]
        duals = lp.duals * tying
        self._constant = float(item_prices @ upper + duals @ _limits(milp, duals))
        # Only then is the objective that of the worst form, and not an average.
        terms = np.count_nonzero(milp.gain)
        self.worst_counts = terms == 1 and problem.gains.any() and not duals.any() and not item_prices.any()

        own, column = ~tying & ~local, np.arange(len(upper))
        times = np.where(column < units, forms, 1)
        misses = column >= units + len(problem.auxiliaries)
        single = np.where(column < units, 1, milp.upper * np.where(misses, forms, 1))
        whole = replace(milp, matrix=csr_array(milp.matrix * times), upper=single)
        self.fewest, self.most = (self._count(whole.only(~tying), way) for way in (-1, 1))
        self._form = replace(whole.only(own), gain=(milp.gain - item_prices - milp.matrix.T @ duals) * times)
        self._matrix, self._duals = self._form.matrix.toarray(), lp.duals[own]
        self._penalty = 50 * max(abs(self._cut(self._duals)[-1]), 1) / abs(self._matrix).max(axis=1).clip(1e-9)
        self.cuts: Floats = np.zeros((0, len(self._heads) + 1))
        self._add_first_cuts()
        self._free_cuts: Floats | None = None

    def fix_windows(self, auxiliaries: Floats) -> None:
        """From here on the ratings are for these windows only, and prove nothing."""
        windows, form = np.flatnonzero(self.problem.gains == 0), self._form
        self.cuts = self._free_cuts = self.cuts if self._free_cuts is None else self._free_cuts
        form.lower[len(form.unit) + windows] = form.upper[len(form.unit) + windows] = auxiliaries[windows]
        self._add_first_cuts()

    def rate(self, combinations: Ints, first_cut: int = 0) -> Floats:
        """By the cuts from `first_cut` on. A passage's number past the last is an empty place."""
        cuts, empty = self.cuts[first_cut:].T, len(self._heads)
        total = cuts[-1] + sum(cuts[place] * (place < empty)[:, None] for place in combinations.T)
        return np.asarray(total.min(axis=1, initial=np.inf))

    def solve(self, combination: Ints) -> Mask:
        """Solve the LP of these passages' items, keep its cut, and return the units that it mostly takes."""
        form, passages = self._form, combination[combination < len(self._heads)]
        items, rows = self._items[np.isin(self._owner[self._items], passages)], len(form.low)
        free, given = np.append(items, np.arange(len(form.unit), len(form.gain))), self._heads[passages]
        matrix = np.zeros((rows + len(passages), len(free) + 2 * rows))
        matrix[:rows] = np.hstack([self._matrix[:, free], np.eye(rows), -np.eye(rows)])
        matrix[rows:, : len(items)] = (self._owner[items] == passages[:, None]) * self._size[items]
        taken = self._matrix[:, given].sum(axis=1)
        lp = Milp.linear(
            csr_array(matrix),
            (np.append(form.low - taken, self._least[passages]), np.append(form.high - taken, self._most[passages])),
            (np.append(form.lower[free], np.zeros(2 * rows)), np.append(form.upper[free], np.full(2 * rows, np.inf))),
            np.concatenate([form.gain[free], -self._penalty, -self._penalty]),
        )
        held = np.zeros(len(self.problem.units), dtype=bool)
        held[form.unit[given]] = True
        if solved := optimise(lp, self._stop):
            held[form.unit[items]] = solved[0][: len(items)] > 0.5
            cut = self._cut(solved[1][:rows])
            if cut[passages].sum() + cut[-1] < self.rate(combination[None])[0] - 1e-6:
                self.cuts = np.vstack([self.cuts, cut])
        return held

    def _cut(self, duals: Floats) -> Floats:
        form = self._form
        duals = duals * np.isfinite(np.where(duals > 0, form.high, form.low))
        reduced = form.gain - duals @ self._matrix
        others = np.maximum(reduced * form.lower, reduced * form.upper)[len(form.unit) :].sum()
        # Each passage takes its best items: as many as it must, and further ones that it may while they gain.
        best = -np.sort(-np.append(reduced[: len(form.unit)] / self._size.clip(1), -1e9)[self._slots], axis=1)
        place = np.arange(best.shape[1])
        taken = (place < self._least[:, None]) | ((place < self._most[:, None]) & (best > 0))
        constant = self._constant + duals @ _limits(form, duals) + others
        return np.append(reduced[self._heads] + (best * taken).sum(axis=1), constant)

    def _add_first_cuts(self) -> None:
        """The pooled LP's own, each row of the objective alone, and one against breaking each side of a long row."""
        form, each = self._form, np.eye(len(self._duals))
        costed = (form.gain != 0) & (np.arange(len(form.gain)) >= len(form.unit))
        factor = self._matrix[:, costed] @ (1 / form.gain[costed])
        duals = [self._duals, *(each[factor != 0] / factor[factor != 0, None])]
        for r in np.argsort(-np.diff(form.matrix.indptr) * (1 + (form.low == form.high)), kind="stable")[:_FIRST_ROWS]:
            sides = [way for way, limit in ((1, form.high[r]), (-1, form.low[r])) if np.isfinite(limit)]
            duals += [self._duals + way * self._penalty[r] * each[r] for way in sides if not factor[r]]
        self.cuts = np.vstack([self.cuts, *map(self._cut, duals)])

    def _read_sizes(self, milp: Milp) -> Mask:
        """Note how many items each passage gives, from the rows that tie it to its own items. Returns those rows."""
        matrix, owner, passages = milp.matrix[:, : len(milp.unit)], self._owner, len(self._heads)
        slots = np.repeat(self._items, self._size[self._items])
        slots = slots[np.argsort(owner[slots], kind="stable")]
        counts = np.bincount(owner[slots], minlength=passages)
        self._slots = np.full((passages, counts.max()), -1)
        self._slots[np.arange(counts.max()) < counts[:, None]] = slots
        self._least, self._most = np.zeros(passages), counts.astype(float)
        local = np.zeros(len(milp.low), dtype=bool)
        rows = self.problem.rows
        for r in np.flatnonzero((milp.origin >= 0) & ((rows.price == 0) & (rows.auxiliary < 0))[milp.origin]).tolist():
            span = slice(*matrix.indptr[r : r + 2])
            columns, values = matrix.indices[span], matrix.data[span]
            if len(columns) > 1 and np.ptp(owner[columns]) == 0 and (stimulus := self._size[columns] == 0).any():
                local[r], p = True, owner[columns[0]]
                if values[~stimulus].sum() == counts[p] and (values == self._size[columns])[~stimulus].all():
                    self._least[p] = max(self._least[p], -values[stimulus][0] * (milp.low[r] == 0))
                    self._most[p] = min(self._most[p], -values[stimulus][0] if milp.high[r] == 0 else np.inf)
        return local

    def _count(self, form: Milp, way: int) -> int:
        """The most passages that a form can have, or with -1 the fewest."""
        gain = way * np.isin(np.arange(len(form.gain)), self._heads)
        bound = relax(replace(form, gain=1.0 * gain), self._stop).bound
        return int(np.clip(way * np.floor(bound + 1e-6), 0, len(self._heads)))


def _limits(milp: Milp, duals: Floats) -> Floats:
    return np.where(duals > 0, milp.high, np.where(duals < 0, milp.low, 0))
