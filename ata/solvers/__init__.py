"""The MILP, and the solvers that take it."""

from ata.solvers.milp import Budget, Milp, Outcome, Stop, formulate
from ata.solvers.solve import SolverName, solve, solve_milp

__all__ = ["Budget", "Milp", "Outcome", "SolverName", "Stop", "formulate", "solve", "solve_milp"]
