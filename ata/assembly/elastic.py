"""The least that the pooled LP needs in order to be feasible: looser rows, or more units."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from ata.assembly.pooling import pool
from ata.solvers import Milp, Stop
from ata.solvers.lp import relax, untied
from constraints.problem import Problem
from equating.base import Floats, Mask

_PLENTY = 1e7


def loosening(problem: Problem, price: Floats, supply: float, stop: Stop) -> tuple[Floats, Floats, Floats] | None:
    """How far each row's low must fall and its high rise, at the least price, and the average form that results.

    A row with an infinite price stays. Only the share `supply` of the bank is counted on, as a margin.
    """
    pooled = pool(problem)
    milp, forms = _scarcer(pooled.milp, supply), len(problem.forms)
    scopes = np.bincount(pooled.scope_classes)[milp.scope]
    prices = np.append(price, np.inf)[milp.origin]
    rows = np.flatnonzero(np.isfinite(prices))
    slack = diags_array(scopes, format="csc", dtype=float)[:, rows]
    values = _cheapest(milp, hstack([slack, -slack]), np.tile(prices[rows], 2), stop)
    if values is None:
        return None
    moved = np.zeros((2, len(problem.rows)))
    np.maximum.at(moved.T, milp.origin[rows], values[len(milp.gain) :].reshape(2, -1).T)
    return moved[0], moved[1], pooled.by_class(values).sum(axis=0) / forms


def shortage(problem: Problem, units: Mask, rows: Mask, supply: float, stop: Stop) -> Floats | None:
    """The fewest copies of these units to add, each standing in these rows as its original does."""
    milp = _scarcer(pool(problem).milp, supply)
    columns = np.flatnonzero(units[milp.unit])
    copies = milp.matrix[:, columns] * np.append(rows, False)[milp.origin, None]
    per_use = 1 / np.max([each.max_uses for each in problem.pools], axis=0)[milp.unit[columns]]
    values = _cheapest(milp, copies, per_use, stop)
    if values is None:
        return None
    return np.bincount(milp.unit[columns], values[len(milp.gain) :] * per_use, len(units)).astype(float)


def _scarcer(milp: Milp, supply: float) -> Milp:
    return replace(milp, upper=milp.upper * np.where(np.arange(len(milp.upper)) < len(milp.unit), supply, 1))


def _cheapest(milp: Milp, columns: csr_array, prices: Floats, stop: Stop) -> Floats | None:
    extended = replace(milp, gain=0 * milp.gain).with_columns(columns, _PLENTY, -prices)
    relaxation = relax(untied(extended), stop)
    return relaxation.values if np.isfinite(relaxation.bound) else None
