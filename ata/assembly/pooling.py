"""The pooled problem: blocks that the rows cannot tell apart, added up into one."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from math import comb

import numpy as np
from scipy.sparse import csr_array, vstack

from ata.solvers import Milp, formulate
from constraints.problem import Problem, Rows
from equating.base import Floats, Ints

_LEVELS = 6  # uses of one unit whose overlap is counted exactly; further uses are undercounted


@dataclass(frozen=True)
class Pooled:
    """A relaxation with a column for the uses of each unit in each class of blocks."""

    milp: Milp
    classes: Ints  # of each block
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
    if count_overlap:
        rows, upper, source = _with_overlap(problem, classes, rows, upper)
        copies = np.append(copies, 1)
    summed = replace(problem, blocks=tuple(pools[source].tolist()), forms=(), rows=rows, overlap=None)
    milp = formulate(summed, upper, copies=copies)
    return Pooled(milp, classes, source[milp.block], len(problem.units))


def overlap_may_bind(problem: Problem, pooled: Pooled, uses: Floats) -> bool:
    """Whether these uses [class, unit] force more pairs of blocks to share than the limit allows."""
    limited, allowed = _overlap_allowance(problem, pooled.classes)
    return bool((uses[limited] * (uses[limited] - 1) / 2 * problem.units.size).sum() > allowed * 0.98)


def _overlap_allowance(problem: Problem, classes: Ints) -> tuple[Ints, float]:
    """The classes under the overlap limit, and the items that all pairs within a class may share in total."""
    if not problem.overlap:
        return np.zeros(0, dtype=int), np.inf
    limited, sizes = np.unique(classes[list(problem.overlap.blocks)], return_counts=True)
    return limited, problem.overlap.limit * sum(comb(size, 2) for size in sizes.tolist())


def _with_overlap(problem: Problem, classes: Ints, rows: Rows, upper: Ints) -> tuple[Rows, Ints, Ints]:
    """Split uses into levels: a unit's second use adds one sharing pair, its third two more, and so on."""
    limited, allowed = _overlap_allowance(problem, classes)
    levels = [(c, k) for c in range(len(upper)) for k in range(min(upper[c].max(), _LEVELS) if c in limited else 1)]
    source, level = np.array(levels).T
    last = np.append(source[1:] != source[:-1], True)
    upper = (upper[source] - level[:, None]).clip(0, np.where(last, upper.max(), 1)[:, None])
    holds = np.pad(rows.holds, (0, 1))
    holds[-1, -1] = True
    extended = Rows(
        names=[*rows.names, ("overlap of two forms", "")],
        coefficients=csr_array(vstack([rows.coefficients, csr_array(problem.units.size[None])])),
        low=np.append(rows.low, -np.inf),
        high=np.append(rows.high, allowed),
        auxiliary=np.append(rows.auxiliary, -1),
        factor=np.append(rows.factor, 0.0),
        scopes=np.vstack([rows.scopes[:, source], level]),
        holds=holds,
    )
    return extended, upper, source


def _symmetry(problem: Problem) -> tuple[Ints, Ints]:
    """Classes of blocks and of scopes, by colour refinement: members of a class have alike neighbours."""
    scopes, limited = problem.rows.scopes, set(problem.overlap.blocks if problem.overlap else ())
    blocks = _number((pool, b in limited) for b, pool in enumerate(problem.blocks))
    kinds = _number(row.tobytes() for row in problem.rows.holds)

    def refine(own: Ints, weights: Floats, others: Ints) -> Ints:
        neighbours = (sorted(zip(others[w != 0].tolist(), w[w != 0].tolist(), strict=True)) for w in weights)
        return _number(zip(own.tolist(), map(tuple, neighbours), strict=True))

    while True:
        kinds = refine(kinds, scopes, blocks)
        finer = refine(blocks, scopes.T, kinds)
        if finer.max() == blocks.max():
            return blocks, kinds
        blocks = finer


def _number(keys: Iterable[Hashable]) -> Ints:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys])
