"""The fewest changes that make a selection valid."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ata.assembly.changes.beam import smallest_changes
from ata.assembly.changes.room import Room
from ata.solvers import Budget, SolverName, Stop, formulate, solve
from constraints.problem import Problem
from equating.base import Floats, Mask

_FURTHER = 8  # swaps beyond what must leave, in the beam search
_FURTHER_SHARED = 2
_WORK = 20.0  # for the solver, where it is not the last resort
_SMALL = 1500  # columns: the solver soon settles such a model


class Mended(NamedTuple):
    selection: Mask | None
    proved: bool  # that there is none, or that no valid selection has fewer changes in the forms at fault


def fewest_changes(
    problem: Problem, before: Mask, selection: Mask, barred: Mask, solver: SolverName, stop: Stop, exact: bool = False
) -> Mended:
    """A valid selection with no `barred` unit that keeps as much of `before` as it can, starting from `selection`.

    The blocks at fault are mended one at a time, then together, and only then are the others touched.
    With `exact`, the solver looks for fewer changes however large the model.
    """
    shared, size = problem.form_blocks.sum(axis=0) > 1, problem.units.size
    windows = problem.choose(*problem.auxiliary_range(problem.rows.totals(before)))
    windows = np.where([y.integer for y in problem.auxiliaries], windows.round(), windows)
    selection, touched = selection.copy(), (selection != before).any(axis=1)

    def valid() -> bool:
        return not (selection & barred).any() and problem.objective(selection) is not None

    def changes(of: Mask) -> float:
        return float((_on_forms(problem, of) != _on_forms(problem, before)).sum(axis=0) @ size) / 2

    for block in np.lexsort((~np.any(selection & barred, 1), ~shared)).tolist():
        if valid():
            break
        room = Room(problem, selection, block, barred, windows)
        room.leave_to_others()
        alone = _alone(problem, selection, block, barred, windows) if shared[block] else None
        if (alone or room).at_fault:
            touched[block] = True
            selection[block] ^= _best(room, alone)
    # No fewer will do than one for each item that must go; or two, for one item that no single swap replaces.
    forced = changes(before & ~barred) * 2
    if valid() and changes(selection) <= forced + (forced == 1 and not _swaps_singly(problem, before, barred)):
        return Mended(selection, True)

    forms = np.any(problem.form_blocks[problem.form_blocks[:, touched].any(axis=1)], 0) & (touched | ~shared)
    forms |= problem.eligible.sum() <= _SMALL
    for blocks, work in ((forms, np.inf if exact else _WORK), (np.ones_like(forms), np.inf)):
        fixed = selection & ~blocks[:, None]
        used = problem.uses(fixed)
        free = blocks[:, None] & ~barred & (used < problem.use_range(used)[1])[list(problem.blocks)]
        if valid() and not exact and free.sum() > _SMALL:
            return Mended(selection, False)
        found, bound = _closest(problem, before, free, fixed, solver, Budget(stop, work=work))
        if found is not None and not (valid() and changes(selection) <= changes(found)):
            selection = found
        if valid():
            return Mended(selection, bool(changes(selection) < changes(fixed) - bound + 0.25))
    return Mended(None, bound == -np.inf)


def _on_forms(problem: Problem, selection: Mask) -> Mask:
    return np.array([selection[list(blocks)].any(axis=0) for blocks in problem.forms])


def _alone(problem: Problem, selection: Mask, block: int, barred: Mask, windows: Floats) -> Room:
    """The block under its own rows only, with each window where it was."""
    own = problem.within(~np.any(np.delete(problem.rows.scopes, block, axis=1), 1))
    held = zip(problem.auxiliaries, windows.tolist(), strict=True)
    pinned = tuple(y if y.cost else replace(y, low=value, high=value) for y, value in held)
    return Room(replace(own, auxiliaries=pinned), selection, block, barred, windows)


def _swaps_singly(problem: Problem, before: Mask, barred: Mask) -> bool:
    [(block, unit)] = np.argwhere(before & barred & (problem.units.size > 0)).tolist()
    return bool(len(Room(problem, before, block, barred).single_swaps(unit)[0]))


def _best(room: Room, alone: Room | None) -> Mask:
    """The units to take out or put in. If a shared block cannot suit every form, it upsets them least."""
    changes = smallest_changes(room, _FURTHER_SHARED if alone else _FURTHER)
    if alone and not (changes.shape[0] and room.judge(changes)[0].any()):
        changes = smallest_changes(alone, _FURTHER)
    if not changes.shape[0]:
        return np.zeros(len(room.spare), dtype=bool)
    fits, penalty, objective = room.judge(changes)
    upset = (room.outside((changes @ room.matrix.T).toarray()) > 0).sum(axis=1)
    return np.asarray(changes[[np.lexsort((-objective, penalty.round(9), ~fits, upset))[0]]].toarray()[0] != 0)


def _closest(
    problem: Problem, before: Mask, free: Mask, fixed: Mask, solver: SolverName, budget: Budget
) -> tuple[Mask | None, float]:
    """The bound is on how many fewer changes there can be than with `fixed` alone."""
    if not free.any():
        return None, np.inf
    milp = formulate(problem, free, fixed)
    # An item that leaves or comes in is half a change, on each form that holds its block. Keeping its role breaks ties.
    kept = (problem.form_blocks.T @ (_on_forms(problem, before) - 0.5)) * problem.units.size
    tie = 0.1 / before.sum()
    gain = np.pad((kept + tie * before)[milp.block, milp.unit], (0, len(milp.gain) - len(milp.unit)))
    return solve(problem, replace(milp, gain=gain), solver, replace(budget, absolute_gap=tie / 2), fixed)
