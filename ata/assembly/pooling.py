"""The pooled problem: blocks that the rows cannot tell apart, added up into one."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from math import comb

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from ata.solvers import Milp, formulate
from constraints.problem import Problem, Rows
from equating.base import Floats, Ints, Mask

_LEVELS = 6  # uses of one unit whose overlap is counted exactly; further uses are undercounted


@dataclass(frozen=True)
class Pooled:
    """A relaxation with a column for the uses of each unit in each class of blocks."""

    milp: Milp
    classes: Ints  # of each block
    scope_classes: Ints
    column_class: Ints
    units: int

    def by_class(self, of_columns: Floats) -> Floats:
        """Column values, summed to [class, unit]."""
        total = np.zeros((self.classes.max() + 1, self.units))
        np.add.at(total, (self.column_class, self.milp.unit), of_columns[: len(self.column_class)])
        return total

    def best_by_class(self, of_columns: Floats) -> Floats:
        """Each unit's highest column value [class, unit]; 0 where it has no column."""
        best = np.full((self.classes.max() + 1, self.units), np.nan)
        np.fmax.at(best, (self.column_class, self.milp.unit), of_columns[: len(self.column_class)])
        return np.nan_to_num(best)


def pool(problem: Problem, count_overlap: bool = False) -> Pooled:
    """Sum each row over its class of scopes. Any valid selection gives a solution, so this only relaxes."""
    classes, scope_classes = _symmetry(problem)
    rows, first = problem.rows, np.unique(classes, return_index=True)[1]
    copies = np.bincount(scope_classes)
    scopes = np.array([rows.scopes[scope_classes == k].sum(axis=0)[first] for k in range(len(copies))])
    rows = replace(rows, scopes=scopes, holds=rows.holds[np.unique(scope_classes, return_index=True)[1]])
    pools = np.array(problem.blocks)[first]
    upper = np.minimum([problem.pools[p].max_uses for p in pools], np.bincount(classes)[:, None])
    source: Ints = np.arange(len(first))
    limited, allowed = _overlap_allowance(problem, classes)
    if by_level := count_overlap and len(limited) == 1:
        rows, upper, source = _by_level(problem, limited[0], allowed, rows, upper)
        copies = np.append(copies, 1)
    summed = replace(problem, blocks=tuple(pools[source].tolist()), forms=(), rows=rows, overlap=None)
    milp = _tightened(formulate(summed, upper, copies=copies), by_level)
    if count_overlap and len(limited) > 1:
        milp = _with_sharing(problem, milp, np.isin(milp.block, limited), allowed)
    return Pooled(milp, classes, scope_classes, source[milp.block], len(problem.units))


def _tightened(milp: Milp, by_level: bool) -> Milp:
    """An anchor on every form fills an enemy row alone, so each other column of that row excludes it outright.

    The same goes for a unit's row of uses, where those are split into levels.
    """
    entries, size = milp.matrix.tocoo(), len(milp.high)
    row, column = entries.row, entries.col
    plain = milp.integer[column] & (entries.data > 0) & (milp.lower[column] == 0)
    fills = (entries.data == milp.high[row]) & (milp.high[row] > 1)
    packs = (np.bincount(row, ~plain, size) == 0) & (np.bincount(row, fills, size) > 0) & np.isinf(milp.low)
    others = np.flatnonzero((packs & ((milp.origin >= 0) | by_level))[row] & ~fills)
    filling = csr_array((np.ones(fills.sum()), (row[fills], column[fills])), shape=entries.shape)
    cuts = filling[row[others]] + eye_array(len(milp.gain), format="csr")[column[others]] * (1 / milp.upper.clip(1))
    return milp.with_rows(csr_array(cuts), 1.0, milp.origin[row[others]])


def overlap_may_bind(problem: Problem, pooled: Pooled, uses: Floats) -> bool:
    """Whether these uses [class, unit] force more pairs of blocks to share than the limit allows."""
    limited, allowed = _overlap_allowance(problem, pooled.classes)
    total = uses[limited].sum(axis=0)
    return bool((total * (total - 1) / 2 * problem.units.size).sum() > allowed * 0.98)


def _overlap_allowance(problem: Problem, classes: Ints) -> tuple[Ints, float]:
    """The classes under the overlap limit, and the items that all pairs of their blocks may share in total."""
    if not problem.overlap:
        return np.zeros(0, dtype=int), np.inf
    blocks = problem.overlap.blocks
    return np.unique(classes[list(blocks)]), problem.overlap.limit * comb(len(blocks), 2)


def _by_level(problem: Problem, limited: int, allowed: float, rows: Rows, upper: Ints) -> tuple[Rows, Ints, Ints]:
    """Split uses into levels: a unit's second use adds one sharing pair, its third two more, and so on."""
    levels = [(c, k) for c in range(len(upper)) for k in range(min(upper[c].max(), _LEVELS) if c == limited else 1)]
    source, level = np.array(levels).T
    last = np.append(source[1:] != source[:-1], True)
    upper = (upper[source] - level[:, None]).clip(0, np.where(last, upper.max(), 1)[:, None])
    rows = replace(rows, scopes=np.vstack([rows.scopes[:, source], level]), holds=np.pad(rows.holds, ((0, 1), (0, 0))))
    last = np.arange(len(rows.scopes))[:, None] == len(rows.scopes) - 1
    return rows.plus("overlap of two forms", csr_array(problem.units.size[None]), last, allowed), upper, source


def _with_sharing(problem: Problem, milp: Milp, limited: Mask, allowed: float) -> Milp:
    """The same across classes, where it takes rows: a unit's pairs are its uses past 1, those past 2, and so on."""
    column, size = np.flatnonzero(limited), problem.units.size
    uses = csr_array((np.ones(len(column)), (milp.unit[column], column)), shape=(len(size), len(milp.gain)))
    most = np.minimum(uses @ milp.upper, np.max([each.max_uses for each in problem.pools], axis=0)) * (size > 0)
    level, unit = np.nonzero(np.arange(1, _LEVELS)[:, None] < most)
    wider = milp.with_columns(csr_array((len(milp.low), len(unit))), most[unit], np.zeros(len(unit)))
    wider = wider.with_rows(csr_array(hstack([uses[unit], -eye_array(len(unit))])), level + 1.0)
    return wider.with_rows(np.append(0 * milp.gain, size[unit]), allowed, len(problem.rows))


def _symmetry(problem: Problem) -> tuple[Ints, Ints]:
    """Classes of scopes, which have the same rows, and of blocks, which weigh the same in each class of scopes."""
    kinds, limited = (
        _number(row.tobytes() for row in problem.rows.holds),
        problem.overlap.blocks if problem.overlap else (),
    )
    weights = np.array([problem.rows.scopes[kinds == k].sum(axis=0) for k in range(kinds.max() + 1)])
    return _number((pool, b in limited, *weights[:, b]) for b, pool in enumerate(problem.blocks)), kinds


def _number(keys: Iterable[Hashable]) -> Ints:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys])
