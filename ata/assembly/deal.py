"""The search's first selection: the LP's units, shared evenly among the blocks."""

import numpy as np

from ata.assembly import kernel
from ata.assembly.bound import Guide
from ata.assembly.columns import Layout
from constraints.problem import Problem
from equating.base import Floats, Ints, Mask

_SIZE_WEIGHT = 3.0  # of even lengths, against even totals in any one row


def deal(problem: Problem, layout: Layout, guide: Guide, random: np.random.Generator) -> Mask:
    """A selection within every unit's range of uses, and near to meeting the rows."""
    selection = np.zeros_like(problem.eligible)
    for k, wanted in enumerate(guide.uses):
        blocks = np.flatnonzero(guide.classes == k)
        pool = problem.blocks[blocks[0]]
        # Systematic sampling rounds each unit's uses up or down, and keeps their total.
        copies = np.diff(np.floor(np.cumsum(wanted.round(6)) + random.random()), prepend=0).astype(int)
        copies = copies.clip(0, problem.pools[pool].max_uses - problem.uses(selection)[pool])
        selection[blocks] = _share(problem, layout, wanted, copies, len(blocks), random).T
    for p, (pool_of, used) in enumerate(zip(problem.pools, problem.uses(selection), strict=True)):
        for unit in np.flatnonzero(used < pool_of.min_uses).tolist():
            takers = np.flatnonzero(np.equal(problem.blocks, p) & ~selection[:, unit])
            selection[random.permutation(takers)[: (pool_of.min_uses - used)[unit]], unit] = True
    return selection


def _share(
    problem: Problem, layout: Layout, wanted: Floats, copies: Ints, blocks: int, random: np.random.Generator
) -> Mask:
    """Who holds each unit, indexed [unit, block]."""
    stimulus, columns = problem.units.stimulus, layout.columns
    # A stimulus is dealt with the weight of the items that the LP takes from it, and they follow it.
    needing = np.flatnonzero(stimulus >= 0)
    vectors = np.column_stack([columns.dense[:-1], problem.units.size.astype(np.float32)])
    taken = wanted[needing] / wanted[stimulus[needing]].clip(1)
    np.add.at(vectors, stimulus[needing], vectors[needing] * taken[:, None])
    size = vectors[:, -1].copy()
    units = random.permutation(np.flatnonzero((stimulus < 0) & (copies > 0)))
    units = units[np.argsort(-size[units], kind="stable")]
    dealt = np.repeat(units, copies[units])
    vectors -= np.outer(size, vectors[dealt].sum(axis=0) / max(size[dealt].sum(), 1))
    vectors[:, -1] = _SIZE_WEIGHT * size

    held = np.zeros((len(wanted), blocks), dtype=np.uint8)
    load = np.zeros((blocks, vectors.shape[1]), dtype=np.float32)
    seen = np.zeros((blocks, len(layout.order)), dtype=np.uint8)
    kernel.deal(columns, vectors, dealt, load, seen, held, np.zeros((blocks, blocks), dtype=np.int64))
    for unit in needing[copies[needing] > 0].tolist():
        held[unit, random.permutation(np.flatnonzero(held[stimulus[unit]]))[: copies[unit]]] = 1
    return held > 0
