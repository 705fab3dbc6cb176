"""The pooled LP: a true bound, a proof when nothing can be built, and a guide for the search."""

from dataclasses import dataclass, replace

import numpy as np

from ata.assembly.pooling import overlap_may_bind, pool
from ata.assembly.record import Options, Record
from ata.solvers import Stop
from ata.solvers.lp import relax
from constraints.problem import Problem, Rows
from equating.base import Floats, Ints

_MANY = 3000  # columns


@dataclass(frozen=True)
class Guide:
    classes: Ints  # of each block
    pools: Ints  # of each class
    scope_classes: Ints
    uses: Floats  # [class, unit]: how many of the class's blocks hold the unit
    worth: Floats  # [class, unit]: what a first use adds, at the prices of the rows
    crowding: float  # the price of one item shared by one pair of blocks

    @property
    def average(self) -> Floats:
        """The fractional selection [block, unit] in which the blocks of a class are alike."""
        return np.asarray((self.uses / np.bincount(self.classes)[:, None])[self.classes])

    def totals(self, rows: Rows) -> Floats:
        """The rows' totals for the average selection, in the average scope of each class."""
        blocks, scopes = (np.eye(of.max() + 1)[of] / np.bincount(of) for of in (self.classes, self.scope_classes))
        return replace(rows, scopes=scopes.T @ rows.scopes @ blocks).totals(self.uses)[self.scope_classes]


def lp_bound(problem: Problem, stop: Stop) -> float:
    """The pooled bound alone: -inf if the problem is proved infeasible."""
    record = Record(problem, Options(), stop)
    pooled_bound(record)
    return record.bound


def pooled_bound(record: Record) -> Guide:
    problem = record.problem
    pooled = pool(problem)
    # The simplex method pivots on every unit that two classes of form compete for.
    pools = np.array(problem.blocks)[np.unique(pooled.classes, return_index=True)[1]]
    rivals = np.bincount(pools)
    contested = bool((rivals * [np.count_nonzero(each.max_uses) for each in problem.pools] > _MANY)[rivals > 1].any())
    relaxation = relax(pooled.milp, record.stop, contested)
    if np.isfinite(relaxation.bound) and overlap_may_bind(problem, pooled, pooled.by_class(relaxation.values)):
        record.prove(relaxation.bound)
        pooled = pool(problem, count_overlap=True)
        relaxation = relax(pooled.milp, record.stop, contested)
    record.prove(relaxation.bound)
    crowding = float(relaxation.duals[pooled.milp.origin == len(problem.rows)].sum())
    # What a use is worth to a class, before the price of the unit's uses running out.
    of_uses = np.where(pooled.milp.origin < 0, relaxation.duals, 0)
    worth = pooled.best_by_class(relaxation.reduced_costs + pooled.milp.matrix.T @ of_uses)
    exclusive = problem.exclusive[pools]
    uses = pooled.by_class(relaxation.values)
    forgone = np.array([problem.pools[p].max_uses for p in pools]) * worth.clip(0)
    worth[exclusive] -= forgone[~exclusive].max(axis=0, initial=0)
    return Guide(pooled.classes, pools, pooled.scope_classes, uses, worth, crowding)
