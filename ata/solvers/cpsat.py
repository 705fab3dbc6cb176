"""CP-SAT. It works in integers; rows are rounded outward, so that its proofs hold for the real model."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

import numpy as np
from ortools.sat.python import cp_model

from ata.solvers.milp import Budget, Milp, Outcome, Stop
from equating.base import TOLERANCE, Floats, Ints

_GRID = 1e9  # steps in one unit of a continuous variable
_HUGE = 2**60
_ONE_WORKER = 300  # columns


def solve(milp: Milp, budget: Budget) -> Outcome:
    solver = cp_model.CpSolver()
    parameters = solver.parameters
    parameters.random_seed = budget.seed % 2**31
    parameters.relative_gap_limit = budget.gap
    parameters.absolute_gap_limit = max(budget.absolute_gap, 1e-8) * _GRID
    parameters.catch_sigint_signal = False  # it would remove Python's handler for good
    parameters.cp_model_presolve = False  # with large coefficients, 9.15's presolve certifies false optima
    # Both settings repeat exactly, whatever the number of cores.
    if np.isfinite(budget.work) or len(milp.gain) <= _ONE_WORKER:
        parameters.num_workers, parameters.linearization_level = 1, 2
        parameters.max_deterministic_time = budget.work
    else:
        parameters.num_workers, parameters.interleave_search = 8, True
    model = to_cp_model(milp, budget.stop)
    if budget.stop:
        return Outcome(None, np.inf)
    parameters.max_time_in_seconds = min(max(budget.stop.seconds_left, 0.0), 1e8)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(solver.solve, model)
        while not wait([run], timeout=0.02).done:
            if budget.stop:
                solver.stop_search()
    status = run.result()
    if status == cp_model.MODEL_INVALID:
        raise ArithmeticError(f"CP-SAT refused the model: {model.validate()}")
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Outcome(None, -np.inf if status == cp_model.INFEASIBLE else np.inf)
    values = np.array(list(solver.response_proto.solution)) / np.where(milp.integer, 1, _GRID)
    return Outcome(values, (solver.best_objective_bound + abs(milp.gain).sum()) / _GRID)


def to_cp_model(milp: Milp, stop: Stop, grid: float = _GRID) -> cp_model.CpModel:
    model = cp_model.CpModel()
    proto, steps = model.proto, np.where(milp.integer, 1, grid)
    for low, high in zip(np.floor(milp.lower * steps).tolist(), np.ceil(milp.upper * steps).tolist(), strict=True):
        proto.variables.add().domain.extend([int(low), int(high)])
    for r, (start, end) in enumerate(pairwise(milp.matrix.indptr.tolist())):
        if stop:
            break
        columns = milp.matrix.indices[start:end]
        for whole, low, high in _outward(milp, columns, milp.matrix.data[start:end], milp.low[r], milp.high[r], grid):
            linear = proto.constraints.add().linear
            linear.vars.extend(columns.tolist())
            linear.coeffs.extend(whole.astype(np.int64).tolist())
            linear.domain.extend([int(max(np.ceil(low), -_HUGE)), int(min(np.floor(high), _HUGE))])
    columns, objective = np.flatnonzero(milp.gain), proto.floating_point_objective
    objective.vars.extend(columns.tolist())
    objective.coeffs.extend((milp.gain * grid / steps)[columns].tolist())
    objective.maximize = True
    return model


def _outward(
    milp: Milp, columns: Ints, values: Floats, low: float, high: float, grid: float
) -> Iterator[tuple[Floats, float, float]]:
    """Integer rows that every solution of this row meets. Only auxiliaries are ever negative."""
    continuous = ~milp.integer[columns]
    if continuous.any():
        scale, room = grid / abs(values[continuous][0]), 1.0  # the variable itself is rounded by up to 1
        scaled = np.where(continuous, np.sign(values), values * scale)
    else:
        finest = min(grid, 10 ** np.floor(np.log10(1e16 / abs(values * milp.upper[columns]).sum())))
        decimals = (10.0**power for power in range(7))
        scale = next(
            (s for s in decimals if s < finest and abs(values * s - (values * s).round()).max() < 1e-9),
            finest,
        )
        scaled, room = values * scale, 0.0
    room += TOLERANCE * scale
    up, down = np.ceil(scaled - 1e-9), np.floor(scaled + 1e-9)
    if (up == down).all() and low * scale - room <= np.floor(high * scale + room):
        yield up, low * scale - room, high * scale + room
        return
    if np.isfinite(low):
        yield up, low * scale - room, np.inf
    if np.isfinite(high):
        yield down, -np.inf, high * scale + room
