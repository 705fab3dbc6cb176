"""Where the MILP solvers come in: whole models, relaxations that prove, and small parts of a selection."""

from dataclasses import replace

import numpy as np

from ata.assembly.bound import Guide
from ata.assembly.pooling import pool
from ata.assembly.record import Record
from ata.solvers import formulate, solve, solve_milp
from ata.solvers.milp import PRECISION
from constraints.problem import Problem
from equating.base import TOLERANCE, Floats, Mask

_SMALL = 3000  # columns: the solver has a chance on the whole model
_CORE = 150  # columns near the LP's margin that a single form's first solve may change
_NEAR = 130  # columns
_PART_BLOCKS = 2
_PART_UNITS = 30  # freed from each block, and from the bank


def is_small(problem: Problem, share: float = 1) -> bool:
    return bool(problem.eligible.sum() <= share * _SMALL)


def solve_whole(record: Record, work: float = np.inf) -> None:
    """The textbook model, asked only for better than the best so far."""
    problem, floor, cap = record.problem, record.value + PRECISION / 2, np.inf
    milp, budget = formulate(problem), record.budget(work)
    if record.selection is not None:
        milp = milp.with_rows(-milp.gain, -floor)
    if record.options.stop_at is not None and record.goal == problem.sense * record.options.stop_at:
        # CBC cannot be told to stop at a value, but it does stop when the objective can rise no further.
        least = np.minimum(milp.gain * milp.lower, milp.gain * milp.upper).sum()
        cap, budget = max(record.goal, least) + 10 * PRECISION, record.budget(work, share=0)
        milp = milp.with_rows(milp.gain, cap)
    selection, bound = solve(problem, milp, record.options.solver, budget)
    record.offer(selection)
    if bound < cap - 5 * PRECISION:
        record.prove(max(bound, floor))


def solve_core(record: Record, guide: Guide, work: float) -> None:
    """Keep what the LP is sure of, and let the solver choose the rest. This proves nothing."""
    problem, average = record.problem, guide.average
    doubt = np.where(problem.eligible, abs(guide.worth[guide.classes]), np.inf)
    free = problem.eligible & (doubt <= np.sort(doubt, axis=None)[min(_CORE, doubt.size - 1)])
    fixed = ~free & (average > 0.5)
    budget = record.budget(work, share=0.5)
    record.offer(solve(problem, formulate(problem, free, fixed), record.options.solver, budget, fixed)[0])


def solve_near(record: Record, guide: Guide, random: np.random.Generator) -> None:
    """In all the blocks at once, free the units on which the best selection and the LP differ, and some others."""
    assert record.selection is not None
    problem, best = record.problem, record.selection
    differ = (abs(np.eye(len(guide.uses))[guide.classes].T @ best - guide.uses) > 0.01).any(axis=0)
    rank = 1 + np.argsort(np.argsort(abs(guide.worth).min(axis=0), kind="stable"))
    doubt = np.where(best.any(axis=0), rank.clip(max=_NEAR / 2), rank) * random.exponential(size=len(rank))
    free = np.zeros_like(best)
    free[:, np.argsort(np.where(differ, random.random(len(doubt)), doubt), kind="stable")[: _NEAR // len(best)]] = True
    milp = formulate(problem, free & problem.eligible, fixed := best & ~free)
    milp = milp.with_rows(-milp.gain, -record.value - PRECISION)
    record.offer(solve(problem, milp, record.options.solver, record.budget(0.15, share=0.2), fixed)[0])


def solve_relaxations(record: Record, work: float) -> None:
    """Look for a proof in integers: of one form alone, or of the pooled totals."""
    problem = record.problem
    others = np.ones(len(problem.blocks), dtype=bool)
    others[list(problem.forms[0])] = False
    alone = problem.within(~np.any(problem.rows.scopes[:, others], 1))
    alone = replace(alone, overlap=None, pools=tuple(replace(each, min_uses=0) for each in problem.pools))
    for milp in (
        formulate(alone, problem.eligible & ~others[:, None]),
        pool(problem, count_overlap=True).milp,
    ):
        # CBC's work is counted in nodes, and on a large model the first would outlast the run.
        if not record.done and len(milp.gain) <= 2 * _SMALL * work:
            record.prove(solve_milp(milp, record.options.solver, record.budget(work, share=0.1)).bound)


def mend(
    record: Record,
    selection: Mask,
    auxiliaries: Floats,
    guide: Guide,
    random: np.random.Generator,
    work: float,
) -> Mask:
    """Solve again for a few units of the blocks that miss their rows by most, with all else fixed."""
    problem, rows = record.problem, record.problem.rows
    totals = rows.totals(selection) + rows.shift(auxiliaries)
    missed = (np.maximum(totals - rows.high, rows.low - totals) > TOLERANCE) & rows.holds
    faults = (missed.sum(axis=1)[:, None] * (rows.scopes != 0)).sum(axis=0)
    blocks = np.argsort(-faults - random.random(len(faults)))[:_PART_BLOCKS]

    used = problem.uses(selection)
    spare = (problem.use_range(used)[1] > used)[np.array(problem.blocks)[blocks]]
    doubt = abs(guide.worth[guide.classes[blocks[0]]]) * random.exponential(size=selection.shape[1])
    order = np.lexsort((random.random(len(doubt)), doubt))
    movable = np.zeros(len(order), dtype=bool)
    for among in (*selection[blocks], *np.unique(spare, axis=0)):
        movable[order[among[order]][:_PART_UNITS]] = True
    needing = problem.units.stimulus >= 0
    movable[needing] |= np.any(selection[blocks], 0)[problem.units.stimulus[needing]]
    free = np.zeros_like(selection)
    free[blocks] = movable & problem.eligible[blocks]

    # The other forms stay as they are, so windows stay where they are too.
    held = zip(problem.auxiliaries, auxiliaries.tolist(), strict=True)
    part = replace(
        problem.within(np.any(rows.scopes[:, blocks], 1)),
        auxiliaries=tuple(y if y.cost else replace(y, low=value, high=value) for y, value in held),
    )
    fixed, before = selection & ~free, part.objective(selection)
    found = solve(part, formulate(part, free, fixed), record.options.solver, record.budget(work, 0.05), fixed)[0]
    after = None if found is None else part.objective(found)
    if found is None or after is None or (before is not None and problem.sense * (after - before) <= 0):
        return selection
    return found
