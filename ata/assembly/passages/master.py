"""The forms as a packing of combinations of passages (Dantzig-Wolfe)."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from ata.assembly.passages.listing import list_best
from ata.assembly.passages.ratings import Ratings
from ata.assembly.record import Record
from ata.solvers import Milp, solve_milp
from ata.solvers.lp import optimise
from ata.solvers.milp import PRECISION
from equating.base import Floats, Ints, Mask

_LISTINGS, _LISTED, _LISTING_WORK = 20, 1500, 120_000_000
_MOST_SOLVES, _SOLVES = 1000, 40  # combinations rated exactly: in all, and after each solve of the master
_MOST_PLACES = 12
_FEW = 300  # combinations that could beat the best forms: with fewer, the listing goes deeper
_COLUMNS = 2500  # of the master
_PACKED, _PACKINGS = 300, 3


class Master:
    def __init__(self, record: Record, threads: Executor) -> None:
        self.record, self.threads, top = record, threads, record.bound
        self.ratings = ratings = Ratings(record.problem, record.stop)
        self.combinations: Ints = np.zeros((0, ratings.most), dtype=int)
        self.rating: Floats = np.zeros(0)
        self.solved: dict[bytes, Mask] = {}
        self.listable = 0 < ratings.most <= _MOST_PLACES
        self.solves, self.work = 0, _LISTING_WORK * self.listable
        self.prices = ratings.prices
        self.ceiling = top if ratings.worst_counts else np.inf  # if the worst form counts, none need be worth more
        self.floor = max(record.value, top - max(abs(top) / 4, 2))
        self.stride = min(top - self.floor, max(abs(top), 4) / 40) / 3  # how far down to list, and prices may move

    def tighten(self) -> None:
        """At any prices on passages, no forms are worth more than the best combination, net of what it pays."""
        record, value, reach = self.record, self.record.bound, self.stride / 2
        for _ in range(_LISTINGS):
            if record.done or self.work <= 0:
                return
            known = len(self.rating)
            highest = self._list(value - self.stride)
            if proved := highest < self.ceiling - PRECISION:
                record.prove(highest + PRECISION / 10)
                self.ceiling = min(self.ceiling, record.bound) if self.ratings.worst_counts else np.inf
            if self.solves > _MOST_SOLVES:
                return
            reach = 2 * reach if len(self.rating) == known else self.stride / 2
            value, short = self._settle(reach)
            if not self.ratings.worst_counts:
                if record.bound - value < self.stride / 30:
                    return
            elif proved or value > self.ceiling - PRECISION:
                # A Newton step toward the most that all forms can reach, short enough to leave a proof; or back up.
                aim = self.ceiling - 0.7 * (self.ceiling - value) / max(short, 0.2)
                self.ceiling = min(max(aim, self.floor), record.bound) if proved else (self.ceiling + record.bound) / 2
                if record.bound - self.ceiling < self.stride / 50:
                    return
                value = self._settle(reach)[0]

    def starts(self, auxiliaries: Floats) -> Iterator[tuple[Mask, float]]:
        """Selections whose passages suit these windows, each with the objective that it promises."""
        record, ratings, top = self.record, self.ratings, self.record.bound
        if record.done or self.solves > 1.3 * _MOST_SOLVES or not self.listable:
            return
        ratings.fix_windows(auxiliaries)
        self.rating, self.solved = ratings.rate(self.combinations), {}
        self.ceiling = top if ratings.worst_counts else np.inf
        self.work = max(self.work, 0) + _LISTING_WORK // 2
        self._list(max(top - 4 * self.stride, self.floor))
        self._settle(self.stride / 2)
        self._solve_best(_PACKED)
        usable = np.array([combination.tobytes() in self.solved for combination in self.combinations], dtype=bool)
        for _ in range(_PACKINGS):
            usable &= self.rating > (max(record.value, self.floor) if ratings.worst_counts else -np.inf)
            if record.done or not usable.any() or not len(chosen := self._pack(np.flatnonzero(usable), top)):
                return
            promise = self.rating[chosen].min() if ratings.worst_counts else self.rating[chosen].mean()
            yield np.array([self.solved[each.tobytes()] for each in self.combinations[chosen]]), min(promise, top)
            usable[chosen[np.argmin(self._scores()[chosen])]] = False

    def _list(self, level: float) -> float:
        """Add the best combinations at the present prices. Returns a bound on their scores."""
        ratings, passages = self.ratings, len(self.prices)
        cuts = ratings.cuts
        if ratings.worst_counts:
            cuts = np.insert(cuts, 1, np.append(np.zeros(passages), self.ceiling), axis=0)
        net = cuts - np.append(self.prices, -self.prices @ ratings.uses)
        net = np.insert(net, [passages] * (ratings.most - ratings.fewest), 0, axis=1)  # empty places
        listing = list_best(net, ratings.most, level, _LISTED, self.work, self.threads)
        known = {combination.tobytes() for combination in self.combinations}
        found = np.unique(np.sort(listing.combinations.clip(max=passages)), axis=0)
        found = found[np.array([combination.tobytes() not in known for combination in found], dtype=bool)]
        self.combinations = np.vstack([self.combinations, found])
        self.rating = np.append(self.rating, ratings.rate(found))
        self.work -= listing.work
        if np.sum(self.rating > self.floor) < _FEW and level > self.floor and self.work > 0:
            deeper = max(level - max(self.record.bound - level, self.stride), self.floor)
            return min(listing.highest, self._list(deeper))
        return listing.highest

    def _settle(self, reach: float) -> tuple[float, float]:
        """Move the prices toward those of the best packing in fractions, rating exactly what it would use."""
        centre, at_centre = self.prices, self._scores() - self._capped()
        for _ in range(3):
            self._relax(centre, reach, at_centre)
            self._solve_best(_SOLVES)
        return self._relax(centre, reach, at_centre)

    def _relax(self, centre: Floats, reach: float, at_centre: Floats) -> tuple[float, float]:
        """Set the prices, within reach of `centre`. Returns the LP's value, and its weight below the ceiling."""
        best = np.argsort(-self._scores() - self._capped() - at_centre, kind="stable")[:_COLUMNS]
        packing, passages = self._packing(best, self._capped()[best], 1), len(centre)
        slack = eye_array(passages + 1, passages)
        lp = packing.with_columns(hstack([slack, -slack]), np.inf, np.append(centre, -centre) - reach)
        if not (solved := optimise(lp, self.record.stop)):
            return self.record.bound, 1.0
        self.prices = solved[1][:passages].clip(0)
        return float(lp.gain @ solved[0]), float(solved[0][: len(best)] @ (self.rating[best] < self.ceiling))

    def _pack(self, among: Ints, top: float) -> Ints:
        """A combination for each form; where the worst form counts, shortfalls weigh by their square."""
        forms, shortfall = len(self.record.problem.forms), (top - self.rating[among]) / max(top - self.floor, PRECISION)
        gain = -(shortfall.clip(0) ** 2) if self.ratings.worst_counts else -shortfall
        packing = self._packing(among, gain, forms)
        packing = packing.only(np.diff(packing.matrix.indptr) > 0)
        budget = replace(self.record.budget(work=0.2), gap=0.02, absolute_gap=0.01)
        values = solve_milp(replace(packing, integer=~packing.integer), self.record.options.solver, budget).values
        return among[:0] if values is None else np.repeat(among, values.round().astype(int))

    def _packing(self, among: Ints, gain: Floats, forms: int) -> Milp:
        held, passages = self.combinations[among], len(self.prices)
        matrix = np.zeros((passages + 1, len(among)))
        matrix[held, np.arange(len(among))[:, None]] = matrix[-1] = 1
        limits = np.append(np.full(passages, -np.inf), forms), np.append((self.ratings.uses * forms).round(9), forms)
        return Milp.linear(csr_array(matrix), limits, (np.zeros(len(among)), np.full(len(among), 1.0 * forms)), gain)

    def _solve_best(self, count: int) -> None:
        """Rate exactly those of the best combinations that the cuts of the ones before do not mark down."""
        ratings, known, scores = self.ratings, len(self.ratings.cuts), self._scores()
        best = np.argsort(-scores, kind="stable")[: 2 * count]
        for k in best.tolist():
            combination = self.combinations[k]
            if count and combination.tobytes() not in self.solved and not self.record.stop:
                fall = self._capped()[k] - ratings.rate(combination[None], known)[0]
                if fall <= scores[k] - scores[best[-1]]:
                    self.solved[combination.tobytes()], count = ratings.solve(combination), count - 1
                    self.solves += 1
        self.rating = np.minimum(self.rating, ratings.rate(self.combinations, known))

    def _capped(self) -> Floats:
        return self.rating.clip(max=self.ceiling)

    def _scores(self) -> Floats:
        return np.asarray(self._capped() - np.append(self.prices, 0)[self.combinations].sum(axis=1))
