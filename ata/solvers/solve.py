"""One interface to CBC and CP-SAT, which believes neither."""

from importlib import import_module
from typing import Literal

import numpy as np

from ata.solvers.milp import Budget, Milp, Outcome
from constraints.problem import Problem
from equating.base import Mask

SolverName = Literal["cbc", "cpsat"]


def solve_milp(milp: Milp, solver: SolverName, budget: Budget) -> Outcome:
    if (np.diff(milp.matrix.indptr) == 0).any() or (milp.low > milp.high).any():
        return Outcome(None, -np.inf)  # `formulate` keeps an empty row only if it is broken
    if budget.stop:
        return Outcome(None, np.inf)
    outcome: Outcome = import_module(f"ata.solvers.{solver}").solve(milp, budget)
    return outcome


def solve(
    problem: Problem, milp: Milp, solver: SolverName, budget: Budget, fixed: Mask | None = None
) -> tuple[Mask | None, float]:
    """A valid selection, if one is found, and the bound proved for this model (on `problem.gains`)."""
    fixed = np.zeros_like(problem.eligible) if fixed is None else fixed
    while True:
        values, bound = solve_milp(milp, solver, budget)
        if values is None:
            return None, bound
        selection = milp.selection(values, fixed)
        if problem.objective(selection) is not None:
            return selection, bound
        # It is valid only within the solver's tolerances. Cutting off just this point keeps proofs sound.
        milp = milp.excluding(selection)
