"""The pooled LP: a true bound, a proof when nothing can be built, and a guide for the search."""

from dataclasses import dataclass

import numpy as np

from ata.assembly.pooling import overlap_may_bind, pool
from ata.assembly.record import Record
from ata.solvers.lp import relax
from equating.base import Floats, Ints


@dataclass(frozen=True)
class Guide:
    classes: Ints  # of each block
    uses: Floats  # [class, unit]: how many of the class's blocks hold the unit
    worth: Floats  # [class, unit]: the reduced cost of one use

    @property
    def average(self) -> Floats:
        """The fractional selection [block, unit] in which the blocks of a class are alike."""
        return np.asarray((self.uses / np.bincount(self.classes)[:, None])[self.classes])


def pooled_bound(record: Record) -> Guide:
    problem = record.problem
    pooled = pool(problem)
    relaxation = relax(pooled.milp, record.stop)
    if np.isfinite(relaxation.bound) and overlap_may_bind(
        problem, pooled, pooled.by_class(relaxation.values)
    ):
        record.prove(relaxation.bound)
        pooled = pool(problem, count_overlap=True)
        relaxation = relax(pooled.milp, record.stop)
    record.prove(relaxation.bound)
    if relaxation.bound == -np.inf:
        origins = pooled.milp.origin[abs(relaxation.duals) > 1e-7]
        record.clash = tuple(pooled.names[r] for r in np.unique(origins[origins >= 0]))
    return Guide(
        pooled.classes, pooled.by_class(relaxation.values), pooled.mean_by_class(relaxation.reduced_costs)
    )
