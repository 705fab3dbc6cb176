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

_LISTINGS, _LISTED, _LISTING_WORK = 16, 1500, 120_000_000
_SOLVES = 40  # combinations rated exactly after each solve of the master
_MOST_SOLVED, _MOST_PLACES = 1000, 12
_FEW = 100  # combinations: then all that beat the best forms are listed
_COLUMNS = 1500  # of the master: the best at the last prices
_PACKED, _PACKINGS = 300, 3


class Master:
    def __init__(self, record: Record, threads: Executor) -> None:
        self.record, self.threads = record, threads
        self.ratings = ratings = Ratings(record.problem, record.stop)
        self.prices, self.work = ratings.prices, _LISTING_WORK
        self.combinations: Ints = np.zeros((0, ratings.most), dtype=int)
        self.rating: Floats = np.zeros(0)
        self.solved: dict[bytes, Mask] = {}
        self.solves = 0
        self.floor = max(record.value, record.bound - max(abs(record.bound) / 4, 2))
        self.reach = (record.bound - self.floor) / 5  # of a price, between two listings
        self.ceiling = record.bound  # where the worst form counts, no other need be worth more

    def tighten(self) -> None:
        """At any prices on passages, no forms are worth more than the best combination, net of what it pays."""
        record, capped, value = self.record, self.ratings.worst_counts, self.record.bound
        depth = 1 / 3
        for _ in range(_LISTINGS if self.ratings.most <= _MOST_PLACES else 0):
            highest = self._list(value - (value - self.floor) * depth)
            if not capped or highest < self.ceiling - PRECISION:
                record.prove((self.ceiling if capped else highest) + PRECISION / 10)
            if record.done or self.work <= 0 or self.solves > _MOST_SOLVED:
                return
            if len(self.rating) < _FEW and depth < 1:
                depth = 1
                continue
            depth = 1 / 4
            value = self._settle(record.bound)
            if record.bound - value < (record.bound - self.floor) / 30:
                return

    def starts(self, auxiliaries: Floats) -> Iterator[tuple[Mask, float]]:
        """Selections whose passages suit these windows, each with the objective that it promises."""
        record, ratings, top = self.record, self.ratings, self.record.bound
        if record.done or self.solves > 1.3 * _MOST_SOLVED or ratings.most > _MOST_PLACES:
            return
        ratings.fix_windows(auxiliaries)
        self.rating, self.solved, self.work = ratings.rate(self.combinations), {}, self.work + _LISTING_WORK // 4
        self.ceiling = top
        for _ in range(2):
            if self.work > 0 and not record.done:
                self._list(self.floor + (top - self.floor) / 4 * (len(self.rating) > 5 * _FEW))
                self._settle(top)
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
        self.combinations, self.rating = (
            np.vstack([self.combinations, found]),
            np.append(self.rating, ratings.rate(found)),
        )
        self.work -= listing.work
        return listing.highest

    def _settle(self, top: float) -> float:
        """Move the prices, and the ceiling, toward those of the best packing in fractions. Returns its value."""
        centre, value = self.prices, top
        for _ in range(4):
            value, short = self._relax(centre)
            self._solve_best(_SOLVES)
            if self.ratings.worst_counts:
                # A Newton step toward the highest ceiling that all forms can reach, short enough to leave a proof.
                value = self.ceiling - (self.ceiling - value) / max(short, 0.1)
                reached = value > self.ceiling - PRECISION
                self.ceiling = (
                    (self.ceiling + top) / 2 if reached else max(value, self.floor) * 0.6 + self.ceiling * 0.4
                )
        self._relax(centre)
        return value

    def _relax(self, centre: Floats) -> tuple[float, float]:
        """Set the prices, within reach of `centre`. Returns the LP's value, and its weight below the ceiling."""
        best = np.argsort(-self._scores(), kind="stable")[:_COLUMNS]
        packing, passages = self._packing(best, self._capped()[best], 1), len(centre)
        slack = eye_array(passages + 1, passages)
        lp = packing.with_columns(hstack([slack, -slack]), np.inf, np.append(centre, -centre) - self.reach)
        if not (solved := optimise(lp, self.record.stop)):
            return self.ceiling, 1.0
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
        return self.rating.clip(max=self.ceiling) if self.ratings.worst_counts else self.rating

    def _scores(self) -> Floats:
        return np.asarray(self._capped() - np.append(self.prices, 0)[self.combinations].sum(axis=1))
