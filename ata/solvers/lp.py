"""The linear relaxation, on GLOP. Its bound is recomputed from the duals, so it holds whatever GLOP did."""

from typing import Any, NamedTuple

import numpy as np
from ortools.linear_solver.python import model_builder_helper as glop
from scipy.sparse import csr_matrix, eye_array, hstack

from ata.solvers.milp import Milp, Stop
from equating.base import TOLERANCE, Floats


class Relaxation(NamedTuple):
    bound: float  # -inf if infeasible, and inf if nothing is known
    values: Floats
    reduced_costs: Floats
    duals: Floats  # if infeasible, the rows' weights in the proof


def relax(milp: Milp, stop: Stop) -> Relaxation:
    rows, columns = milp.matrix.shape
    if (milp.low > milp.high).any():
        return Relaxation(-np.inf, milp.lower, milp.gain, 1.0 * (milp.low > milp.high))
    if solved := _glop(milp, milp.matrix, milp.lower, milp.upper, milp.gain, stop):
        return _certify(milp, milp.gain, *solved)
    # Let every row be missed at a price. Duals that bound "nothing missed" below zero are Farkas's proof.
    elastic = hstack([milp.matrix, eye_array(rows), -eye_array(rows)])
    lower, upper = (
        np.pad(milp.lower, (0, 2 * rows)),
        np.pad(milp.upper, (0, 2 * rows), constant_values=np.inf),
    )
    price = 1 / abs(milp.matrix).max(axis=1).toarray().clip(1e-3)
    if solved := _glop(milp, elastic, lower, upper, np.concatenate([np.zeros(columns), -price, -price]), stop):
        proof = _certify(milp, np.zeros(columns), solved[0][:columns], solved[1])
        margin = 100 * TOLERANCE * (1 + abs(proof.duals).sum())
        return proof._replace(bound=-np.inf if proof.bound < -margin else np.inf)
    return Relaxation(np.inf, milp.lower, milp.gain, np.zeros(rows))


def _glop(
    milp: Milp, matrix: Any, lower: Floats, upper: Floats, gain: Floats, stop: Stop
) -> tuple[Floats, Floats] | None:
    model, solver = glop.ModelBuilderHelper(), glop.ModelSolverHelper("glop")
    model.fill_model_from_sparse_data(lower, upper, gain, milp.low, milp.high, csr_matrix(matrix))
    model.set_maximize(True)
    solver.set_solver_specific_parameters("use_dual_simplex: true use_preprocessing: false")
    solver.set_time_limit_in_seconds(min(max(stop.seconds_left, 0.001), 1e8))
    solver.solve(model)
    if solver.status() != glop.SolveStatus.OPTIMAL:
        return None
    return solver.variable_values(), solver.dual_values()


def _certify(milp: Milp, gain: Floats, values: Floats, duals: Floats) -> Relaxation:
    limit = np.where(duals > 0, milp.high, milp.low)
    duals, limit = np.where(np.isfinite(limit), duals, 0), np.where(np.isfinite(limit), limit, 0)
    reduced = gain - milp.matrix.T @ duals
    bound = (duals * limit).sum() + (reduced * np.where(reduced > 0, milp.upper, milp.lower)).sum()
    return Relaxation(float(bound), values, reduced, duals)
