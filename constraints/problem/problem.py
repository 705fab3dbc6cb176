"""Blocks that select units from pools, under linear rows.

A *selection* is a boolean array [block, unit]. A form is a union of blocks, and a block may be in
several forms. Each row holds in some *scopes*; a scope is a weighted sum of blocks, most often one form:

    low[r] <= sum over b of scopes[s, b] * (coefficients[r] @ selection[b]) + factor[r] * y[auxiliary[r]] <= high[r]

A row has at most one auxiliary variable y, so the best value of each follows from a selection directly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from equating.base import TOLERANCE, Floats, Ints, Mask


@dataclass(frozen=True)
class Units:
    """What is selected: an item, a set taken whole, or the stimulus of a set taken in part."""

    items: csr_array  # [unit, item]; a stimulus has none
    stimulus: Ints  # the stimulus that a unit needs, or -1; rows enforce it, and this guides the search

    def __len__(self) -> int:
        return len(self.stimulus)

    @cached_property
    def size(self) -> Ints:
        return np.asarray(np.diff(self.items.indptr))


@dataclass(frozen=True)
class Pool:
    """How many of its blocks may hold each unit; 0 for a unit that is not eligible."""

    name: str
    max_uses: Ints
    min_uses: Ints | int = 0


@dataclass(frozen=True)
class Overlap:
    """Any two of these blocks share at most `limit` items."""

    blocks: tuple[int, ...]
    limit: int


@dataclass(frozen=True)
class Auxiliary:
    name: str
    low: float
    high: float
    cost: float = 0.0  # in the objective
    integer: bool = False


@dataclass(frozen=True)
class Rows:
    names: list[tuple[str, str]]  # rule, and label within it
    coefficients: csr_array  # [row, unit]
    low: Floats
    high: Floats
    auxiliary: Ints  # -1 for none
    factor: Floats
    scopes: Floats  # [scope, block]
    holds: Mask  # [scope, row]

    def __len__(self) -> int:
        return len(self.names)

    def totals(self, selection: Mask | Floats) -> Floats:
        """Each row's value without its auxiliary, indexed [scope, row]."""
        return np.asarray((csr_array(self.scopes) @ (csr_array(selection) @ self._by_unit)).toarray())

    def shift(self, auxiliaries: Floats) -> Floats:
        return np.asarray(self.factor * np.append(auxiliaries, 0.0)[self.auxiliary])

    @cached_property
    def _by_unit(self) -> csr_array:
        return csr_array(self.coefficients.T)


class RowsBuilder:
    def __init__(self) -> None:
        self._names: list[tuple[str, str]] = []
        self._coefficients: list[csr_array] = []
        self._columns: list[Floats] = []
        self._scopes: dict[tuple[float, ...], list[slice]] = {}

    def add(
        self,
        rule: str,
        coefficients: csr_array | ArrayLike,
        scopes: ArrayLike,
        *,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
        labels: Sequence[str] | None = None,
        auxiliary: int = -1,
        factor: float = -1.0,
    ) -> None:
        """Rows that each hold in each of the scopes."""
        matrix = csr_array(coefficients if isinstance(coefficients, csr_array) else np.atleast_2d(coefficients))
        size, start = matrix.shape[0], len(self._names)
        self._names += [(rule, label) for label in labels or [""] * size]
        self._coefficients.append(matrix)
        columns = (low, high, auxiliary, factor * (auxiliary >= 0))
        self._columns.append(np.array([np.broadcast_to(column, size) for column in columns], dtype=float))
        for scope in np.atleast_2d(scopes).tolist():
            self._scopes.setdefault(tuple(scope), []).append(slice(start, start + size))

    def build(self) -> Rows:
        holds = np.zeros((len(self._scopes), len(self._names)), dtype=bool)
        for scope, spans in enumerate(self._scopes.values()):
            for span in spans:
                holds[scope, span] = True
        coefficients = csr_array(vstack(self._coefficients), dtype=float)
        coefficients.eliminate_zeros()
        low, high, auxiliary, factor = np.hstack(self._columns)
        scopes = np.array(list(self._scopes), dtype=float)
        return Rows(self._names, coefficients, low, high, auxiliary.astype(int), factor, scopes, holds)


@dataclass(frozen=True)
class Problem:
    units: Units
    pools: tuple[Pool, ...]
    blocks: tuple[int, ...]  # the pool of each block
    forms: tuple[tuple[int, ...], ...]  # the blocks of each form
    rows: Rows
    auxiliaries: tuple[Auxiliary, ...]
    overlap: Overlap | None = None
    minimise: bool = False  # the objective is a deviation

    @property
    def sense(self) -> int:
        return -1 if self.minimise else 1

    @cached_property
    def gains(self) -> Floats:
        """The objective's coefficients, signed so that more is better."""
        return np.array([self.sense * auxiliary.cost for auxiliary in self.auxiliaries])

    @cached_property
    def eligible(self) -> Mask:
        return np.array([self.pools[pool].max_uses > 0 for pool in self.blocks])

    def uses(self, selection: Mask) -> Ints:
        """Indexed [pool, unit]."""
        return np.array([selection[np.equal(self.blocks, pool)].sum(axis=0) for pool in range(len(self.pools))])

    def shared(self, selection: Mask) -> Ints:
        """The items that each two blocks share, where overlap is limited."""
        shared = np.zeros((len(self.blocks),) * 2, dtype=int)
        if self.overlap:
            held = csr_array(selection[list(self.overlap.blocks)], dtype=int)
            shared[np.ix_(self.overlap.blocks, self.overlap.blocks)] = ((held * self.units.size) @ held.T).toarray()
            np.fill_diagonal(shared, 0)
        return shared

    def auxiliary_range(self, totals: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest value of each auxiliary that its rows allow; they cross if there is none."""
        rows = self.rows
        low, high = (np.array([getattr(y, end) for y in self.auxiliaries], dtype=float) for end in ("low", "high"))
        for r in np.flatnonzero((rows.auxiliary >= 0) & rows.holds.any(axis=0)):
            held, k = totals[rows.holds[:, r], r], rows.auxiliary[r]
            ends = (rows.low[r] - held.min()) / rows.factor[r], (rows.high[r] - held.max()) / rows.factor[r]
            least, most = ends if rows.factor[r] > 0 else ends[::-1]
            low[k], high[k] = max(low[k], least), min(high[k], most)
        whole = [y.integer for y in self.auxiliaries]
        return np.where(whole, np.ceil(low - TOLERANCE), low), np.where(whole, np.floor(high + TOLERANCE), high)

    def best_auxiliaries(self, selection: Mask) -> Floats | None:
        """The auxiliaries' best values for this selection, or None if it breaks any limit."""
        rows, totals = self.rows, self.rows.totals(selection)
        low, high = self.auxiliary_range(totals)
        outside = (totals < rows.low - TOLERANCE) | (totals > rows.high + TOLERANCE)
        uses = zip(self.uses(selection), self.pools, strict=True)
        if (
            (outside & rows.holds & (rows.auxiliary < 0)).any()
            or (low > high + TOLERANCE).any()
            or any(((used < pool.min_uses) | (used > pool.max_uses)).any() for used, pool in uses)
            or (self.overlap and self.shared(selection).max() > self.overlap.limit)
        ):
            return None
        return self.choose(low, high)

    def choose(self, low: Floats, high: Floats) -> Floats:
        """The best end of each auxiliary's range, or its middle if the objective does not care."""
        return np.where(self.gains > 0, high, np.where(self.gains < 0, low, (low + high) / 2))

    def objective(self, selection: Mask) -> float | None:
        """The objective's value, or None if the selection breaks any limit."""
        best = self.best_auxiliaries(selection)
        return None if best is None else self.sense * float((self.gains * best).sum())

    def items(self, selection: Mask) -> list[Ints]:
        """Each form's items, as rising indexes into the bank."""
        return [np.sort(self.units.items[np.nonzero(selection[list(blocks)])[1]].indices) for blocks in self.forms]
