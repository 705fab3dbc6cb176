"""Automated assembly in a study, where forms must share set numbers of items with the base form."""

from dataclasses import replace
from itertools import count

import numpy as np

from ata.assembly import Options, assemble
from ata.assembly.bound import pooled_bound
from ata.assembly.record import Assembly, Record
from ata.solvers import Stop
from constraints.problem import Problem
from equating.base import Mask

_SHORTLIST = 1.6  # times the units that the LP takes
_STEPS = 100
_PATIENCE = 300  # seconds for the first valid forms


def from_bank(problem: Problem, options: Options) -> Mask | None:
    """The clock can only end a search that has found nothing, so the forms do not depend on the machine."""
    stop = Stop.after(_PATIENCE)

    def lift(_: str, so_far: Assembly) -> None:
        if so_far.selection is not None and not stop:
            stop.deadline = np.inf

    found = assemble(problem, options, stop, lift)
    return None if stop else found.selection


def from_shortlist(problem: Problem, unlinked: Problem, base: Mask, options: Options) -> Mask | None:
    """Forms that are proved within the gap, or else None. `unlinked` lacks the rules on the items of `base`.

    Those rules make each form differ from the rest, and the LP several times larger. The LP without them still
    bounds the whole bank, and shows which items are worth a look.
    """
    if len(problem.pools) > 1 or problem.minimise or np.any(problem.pools[0].min_uses):
        return None
    record, pool = Record(unlinked, options, Stop()), problem.pools[0]
    guide = pooled_bound(record)
    taken, worth = guide.uses.any(axis=0), np.where(pool.max_uses > 0, guide.worth.max(axis=0), -np.inf)
    listed = taken | (problem.units.size == 0) | (problem.units.items @ base > 0)
    listed[np.argsort(-worth, kind="stable")[: int(_SHORTLIST * taken.sum())]] = True
    if not np.isfinite(record.bound) or 2 * listed.sum() > np.count_nonzero(pool.max_uses):
        return None
    smaller = replace(problem, pools=(replace(pool, max_uses=pool.max_uses * listed),))
    stop, steps = Stop(), count()

    def give_up(*_: object) -> None:
        """By counted work, since the search would otherwise never end on a list that is too short."""
        stop.interrupted = next(steps) > _STEPS

    found = assemble(smaller, options, stop, give_up, search_only=True)
    return found.selection if found.objective is not None and found.objective >= record.goal else None
