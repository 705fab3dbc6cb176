"""The linear relaxation, on GLOP or PDLP. Its bound is recomputed from the duals, so it holds whatever they did."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, csr_matrix, diags_array, eye_array, hstack

from ata.solvers.milp import Milp, Stop
from equating.base import TOLERANCE, Floats

_PARAMETERS = {
    "glop": "use_dual_simplex: true use_preprocessing: false",
    "pdlp": "l_inf_ruiz_iterations: 0 l2_norm_rescaling: false num_threads: 2 termination_criteria { iteration_limit: "
    "10000 simple_optimality_criteria { eps_optimal_relative: 1e-4 eps_optimal_absolute: 1e-4 } }",
}


class Relaxation(NamedTuple):
    bound: float  # -inf if infeasible, and inf if nothing is known
    values: Floats
    reduced_costs: Floats
    duals: Floats  # if infeasible, the rows' weights in the proof


def relax(milp: Milp, stop: Stop, first_order: bool = False) -> Relaxation:
    """`first_order` suits an LP that would take the simplex method many pivots. Its solution is only near."""
    rows, columns = milp.matrix.shape
    if (milp.low > milp.high).any():
        return Relaxation(-np.inf, milp.lower, milp.gain, 1.0 * (milp.low > milp.high))
    if solved := (first_order and _pdlp(milp, stop)) or optimise(milp, stop):
        return _certify(milp, milp.gain, *solved)
    # Let every row be missed at a price. Duals that bound "nothing missed" below zero are Farkas's proof.
    price = 1 / abs(milp.matrix).max(axis=1).toarray().clip(1e-3)
    elastic = hstack([eye_array(rows), -eye_array(rows)])
    missing = replace(milp, gain=np.zeros(columns)).with_columns(elastic, np.inf, -np.tile(price, 2))
    proof = Relaxation(np.inf, milp.lower, milp.gain, np.zeros(rows))
    for model in (untied(missing), missing):  # the noise may hide a narrow miss
        if solved := optimise(model, stop):
            proof = _certify(milp, np.zeros(columns), solved[0][:columns], solved[1])
            if proof.bound < -100 * TOLERANCE * (1 + abs(proof.duals).sum()):
                return proof._replace(bound=-np.inf)
    return proof._replace(bound=np.inf)


def untied(milp: Milp) -> Milp:
    """With a little noise in its costs. Where most are 0, the simplex method would pivot on the columns one by one."""
    noise = 1e-5 * np.random.default_rng(0).random(len(milp.gain))
    units = np.arange(len(noise)) < len(milp.unit)
    return replace(milp, gain=np.where(units, milp.gain + noise - 5e-6, milp.gain * (1 + noise)))


def _pdlp(milp: Milp, stop: Stop) -> tuple[Floats, Floats] | None:
    """PDLP is several times faster once each long row is taken about its scope's length row, and scaled."""
    entries, mixing = np.diff(milp.matrix.indptr), eye_array(len(milp.low), format="lil")
    for scope in np.unique(milp.scope[(milp.scope >= 0) & (milp.low == milp.high)]):
        length = int(np.argmax(entries * (milp.scope == scope) * (milp.low == milp.high)))
        long = np.setdiff1d(np.flatnonzero((milp.scope == scope) & (entries > entries[length] / 2)), length)
        sizes = milp.matrix[[length]].toarray()[0]
        mixing[long, length] = -(milp.matrix[long] @ sizes) / (sizes @ sizes)
    shift = (csr_array(mixing) - eye_array(len(entries))) @ np.where(milp.low == milp.high, milp.low, 0)
    matrix = csr_array(mixing) @ milp.matrix
    by_row = (matrix * matrix).sum(axis=1).clip(1e-12) ** -0.5
    matrix = diags_array(by_row) @ matrix
    by_column = np.where(
        np.arange(len(milp.gain)) < len(milp.unit), 1, (matrix * matrix).sum(axis=0).clip(1e-12) ** -0.5
    )
    ends = {"low": (milp.low + shift) * by_row, "high": (milp.high + shift) * by_row}
    ends |= {"lower": milp.lower / by_column, "upper": milp.upper / by_column, "gain": milp.gain * by_column}
    solved = optimise(replace(milp, matrix=matrix * by_column, **ends), stop, "pdlp")
    return solved and (solved[0] * by_column, csr_array(mixing).T @ (solved[1] * by_row))


def optimise(milp: Milp, stop: Stop, name: str = "glop") -> tuple[Floats, Floats] | None:
    """The values and the duals, unchecked; or None if there is no optimum in time."""
    from ortools.linear_solver.python import model_builder_helper as glop

    model, solver = glop.ModelBuilderHelper(), glop.ModelSolverHelper(name)
    model.fill_model_from_sparse_data(milp.lower, milp.upper, milp.gain, milp.low, milp.high, csr_matrix(milp.matrix))
    model.set_maximize(True)
    solver.set_solver_specific_parameters(_PARAMETERS[name])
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
