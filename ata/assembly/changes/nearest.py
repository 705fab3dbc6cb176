"""Closing in on targets, by meeting in the middle: a k-d tree weighs a billion changes of four swaps at once."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from ata.assembly.changes.room import Room
from ata.assembly.record import Record
from ata.solvers import Stop
from constraints.problem import Problem
from equating.base import Floats, Mask

_SWAPS, _DOUBLES, _CHECKED = 6000, 25_000, 3000
_TRIES, _STEPS = 4, 15  # in a row without a gain of 3%; and for each form


def targets(problem: Problem) -> Mask:
    """The rows whose total the objective wants at their upper limit, from either side."""
    rows = problem.rows
    costed = np.isin(rows.auxiliary, np.flatnonzero(problem.gains)) & problem.minimise
    return np.asarray(costed & np.isfinite(rows.high) & (costed & np.isfinite(rows.low)).any())


def close_in(record: Record, random: np.random.Generator) -> None:
    """Change the form that is furthest from its targets, for as long as that helps."""
    assert record.selection is not None
    problem, rows, aimed = record.problem, record.problem.rows, targets(record.problem)
    selection, failures = record.selection.copy(), 0
    for _ in range(_STEPS * len(problem.forms)):
        # Targets far out of reach lie outside the tree, where it is slow and gains nothing.
        if record.done or failures == _TRIES or record.bound < record.value / 2:
            return
        off = (rows.totals(selection) - rows.high)[:, aimed] * rows.holds[:, aimed]
        if not off.any():
            return
        scope = abs(off).max(axis=1).argmax()
        block, own = int(np.flatnonzero(rows.scopes[scope])[0]), rows.holds[scope, aimed]
        room, values = Room(problem, selection, block, np.zeros_like(selection)), rows.coefficients[aimed][own]
        swaps = _swaps(room, selection[block], failures % 2, random)
        change, distance = _nearest(room, swaps, values, off[scope, own], _DOUBLES * 2**failures, random, record.stop)
        selection[block] ^= change
        record.offer(selection)
        failures = 0 if distance < 0.97 * abs(off).max() else failures + 1


def _swaps(room: Room, held: Mask, excess: int, random: np.random.Generator) -> csr_array:
    """Some swaps [swap, unit] that pass the limits on counts by at most `excess`; the last changes nothing."""
    units = room.problem.units
    out, into = np.flatnonzero(room.movable), np.flatnonzero(room.spare & np.append(held, True)[units.stimulus])
    pairs = random.choice(len(out) * len(into), min(len(out) * len(into), 4 * _SWAPS), replace=False)
    each = eye_array(len(units), format="csr")
    swaps = each[into[pairs // len(out)]] - each[out[pairs % len(out)]]
    counting = (room.matrix != room.matrix.floor()).sum(axis=1) + (room.matrix > units.size.max()).sum(axis=1) == 0
    moved = csr_array(swaps @ room.matrix[counting].T).tocoo()
    past = np.maximum(room.low[counting][moved.col] - moved.data, moved.data - room.high[counting][moved.col]).clip(0)
    kept = swaps[np.flatnonzero(np.bincount(moved.row, past, len(pairs)) <= excess + 1e-6)[:_SWAPS]]
    kept.resize((kept.shape[0] + 1, len(units)))
    return csr_array(kept)


def _nearest(
    room: Room, swaps: csr_array, values: csr_array, off: Floats, sample: int, random: np.random.Generator, stop: Stop
) -> tuple[Mask, float]:
    """The units to take out or put in, and the largest distance from a target that is then left."""
    from scipy.spatial import KDTree

    count, now = swaps.shape[0], float(abs(off).max())
    first, second = np.divmod(random.choice(count**2, min(count**2, sample), replace=False), count)
    moves = csr_array(swaps[first] + swaps[second])
    moves = moves[np.flatnonzero((abs(moves) > 1).sum(axis=1) == 0)]
    moves = moves[np.unique(moves @ random.integers(2**40, size=moves.shape[1]), return_index=True)[1]]
    doubles = (moves @ values.T).toarray()
    # The targets' curves are much alike, so the tree is built on their principal axes.
    axes = np.linalg.eigh(doubles.T @ doubles)[1][:, -5:]
    reach = 0.8 * now * np.sqrt(len(off))
    tree = KDTree(doubles @ axes, balanced_tree=False)
    wanted, near = (-off - doubles) @ axes, np.full((len(doubles), 4), len(doubles))
    for part in np.array_split(np.arange(len(doubles)), 1 + len(doubles) // 5000):
        if not stop:
            near[part] = tree.query(wanted[part], 4, distance_upper_bound=reach, workers=-1)[1]
    one, other = np.nonzero(near < len(doubles))[0], near[near < len(doubles)]
    distance = abs(off + doubles[one] + doubles[other]).max(axis=1, initial=0)
    best = np.argsort(distance, kind="stable")[: min(_CHECKED, np.sum(distance < now - 1e-9))]
    changes = csr_array(moves[one[best]] + moves[other[best]])
    once = np.flatnonzero((abs(changes) > 1).sum(axis=1) == 0)
    inside = once[~room.outside((changes[once] @ room.matrix.T).toarray()).any(axis=1)]
    if len(inside) and len(inside := inside[room.judge(changes[inside])[0]]):
        return changes[inside[:1]].toarray()[0] != 0, float(distance[best[inside[0]]])
    return np.zeros(swaps.shape[1], dtype=bool), now
