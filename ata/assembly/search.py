"""Rounds of the compiled search, over groups of blocks that share nothing they may change."""

import os
from concurrent.futures import Executor

import numpy as np
from scipy.sparse import csr_array, vstack

from ata.assembly import kernel
from ata.assembly.bound import Guide
from constraints.problem import Problem
from equating.base import Floats, Ints, Mask

TUNE = dict(
    minw=300,
    maxw=3000,
    a0=50,
    a1=65,
    a2=95,
    up=0.0,
    inc=0.2,
    multi=2,
    settle=4,
    tries=12,
    stab=10,
    pset=30,
    ten=5,
    eps=1e-6,
    all=0,
    decay=0.9,
    group=12,
    lenw=3,
    cs=1.0,
    lens=3,
    mu=5,
    cap=1e9,
    kick=10,
    tiny=0.5,
    mult=0.005,
    centre=1,
    W=3e5,
)
for kv in os.environ.get("TUNE", "").split():
    k, v = kv.split("=")
    assert k in TUNE
    TUNE[k] = float(v)
_MAX_DENSE = 512
_FAR = 1e15  # stands for no limit


class Search:
    def __init__(
        self, problem: Problem, guide: Guide, random: np.random.Generator, threads: Executor
    ) -> None:
        self.problem, self.random, self.threads = problem, random, threads
        self.columns, self.order, self.scale, self.offset = _columns(problem)
        self.selection = np.zeros_like(problem.eligible)
        self.weight = np.ones((len(problem.rows.scopes), len(self.order)), dtype=np.float32)
        blocks = len(problem.blocks)
        self.shared_weight = np.zeros((blocks, blocks), dtype=np.float32)
        if problem.overlap:
            self.shared_weight[np.ix_(problem.overlap.blocks, problem.overlap.blocks)] = 1
        self.work = 0
        self.steps = 0
        self.deal(guide.classes, guide.uses)
        pools = np.array(problem.blocks)
        worth = np.array(
            [guide.worth[np.unique(guide.classes[pools == p])].max(axis=0) for p in range(len(problem.pools))]
        )
        wanted = guide.uses.sum(axis=0) > 1e-6
        best = np.where([pool.max_uses > 0 for pool in problem.pools], worth, -np.inf).max(axis=0)
        self.rank = np.argsort(np.lexsort((random.random(len(best)), -best, ~wanted))) / (wanted.sum() + 100)
        self.rank[problem.units.stimulus >= 0] = 0
        rows = problem.rows
        costed = (np.append(problem.gains, 0)[rows.auxiliary] != 0)[self.order] & (self.scale > 0)
        per_gain = (
            self.scale
            * abs(rows.factor)[self.order]
            / np.maximum(abs(np.append(problem.gains, 0))[rows.auxiliary][self.order], 1e-300)
        )
        scopes = rows.holds[:, self.order[costed]].any(axis=1).sum()
        self.worth = worth * (scopes * per_gain[costed].mean() if costed.any() else 0)

    def deal(self, classes: Ints, uses: Floats) -> None:
        """Start from the LP: round its uses [class, unit], and share each class's units among its blocks."""
        problem, c = self.problem, self.columns
        for k, wanted in enumerate(uses):
            blocks = np.flatnonzero(classes == k)
            pool = problem.blocks[blocks[0]]
            whole = np.diff(np.floor(np.cumsum(wanted.round(6)) + self.random.random()), prepend=0)
            whole = whole.clip(0, problem.pools[pool].max_uses - problem.uses(self.selection)[pool]).astype(
                int
            )
            loose = (problem.units.stimulus < 0) * whole
            units = self.random.permutation(np.flatnonzero(loose))
            units = units[np.argsort(-c.size[units], kind="stable")]
            if not len(units):
                continue
            # A stimulus is dealt with the weight of the items that the LP takes from it.
            vectors = c.dense[:-1].copy()
            needing = np.flatnonzero(problem.units.stimulus >= 0)
            of = problem.units.stimulus[needing]
            np.add.at(vectors, of, vectors[needing] * (wanted[needing] / np.maximum(wanted[of], 1))[:, None])
            size = c.size[:-1] + np.bincount(of, wanted[needing] / np.maximum(wanted[of], 1), len(wanted))
            mean = (vectors[units] * whole[units, None]).sum(axis=0) / max((size * whole)[units].sum(), 1)
            centred = np.column_stack([vectors - size[:, None] * mean, TUNE["lenw"] * size]).astype(
                np.float32
            )
            held = np.zeros((len(wanted), len(blocks)), dtype=np.uint8)
            load = np.zeros((len(blocks), centred.shape[1]), dtype=np.float32)
            seen = np.zeros((len(blocks), len(self.order)), dtype=np.uint8)
            shared = np.zeros((len(blocks), len(blocks)), dtype=np.int64)
            kernel.deal(c, centred, np.repeat(units, whole[units]), load, seen, held, shared)
            for u in needing[whole[needing] > 0].tolist():
                held[
                    u, self.random.permutation(np.flatnonzero(held[problem.units.stimulus[u]]))[: whole[u]]
                ] = 1
            self.selection[blocks] = held.T
        for p, (pool, used) in enumerate(zip(problem.pools, problem.uses(self.selection), strict=True)):
            for u in np.flatnonzero(used < pool.min_uses).tolist():
                takers = np.flatnonzero(np.equal(problem.blocks, p) & ~self.selection[:, u])
                self.selection[self.random.permutation(takers)[: (pool.min_uses - used)[u]], u] = True

    def round(self, auxiliaries: Floats, breadth: float) -> int:
        """Search each group for this much work, with the auxiliaries fixed. Returns the faults that remain."""
        problem = self.problem
        count, core, work = len(problem.blocks), self.rank < breadth, int(TUNE["W"])
        parts = 1 if count < 4 else 2 * -(-count // (2 * int(TUNE["group"])))
        groups = np.array_split(self.random.permutation(count), parts)
        used = problem.uses(self.selection)
        spare = np.array([pool.max_uses for pool in problem.pools]) - used
        excess = used - np.array([np.broadcast_to(pool.min_uses, used.shape[1]) for pool in problem.pools])
        # What is left over is dealt out like cards. The items of a stimulus go where it goes.
        turn = self.random.integers(parts, size=used.shape[1])
        for k, group in enumerate(groups):
            turn[(problem.units.size == 0) & self.selection[group].any(axis=0)] = k
        turn = np.where(problem.units.stimulus < 0, turn, turn[problem.units.stimulus])
        shift = problem.rows.shift(auxiliaries)
        limits = [
            (limit - shift - self.offset)[:, self.order].clip(-_FAR, _FAR) * self.scale
            for limit in (problem.rows.low, problem.rows.high)
        ]
        jobs = []
        for k, group in enumerate(groups):
            first = (turn - k) % parts
            own_excess = np.where(excess == used, _FAR, (excess + parts - 1 - first) // parts).clip(0, 10**6)
            jobs.append((group, (spare + parts - 1 - first) // parts, own_excess, self.random.spawn(1)[0]))
        self.weight = 1 + (self.weight - 1) * np.float32(TUNE["decay"])
        self.shared_weight = np.minimum(
            self.shared_weight, 1 + (self.shared_weight - 1) * np.float32(TUNE["decay"])
        )
        if parts == 1:
            jobs.append((*jobs[0][:-1], self.random.spawn(1)[0]))
        results = list(self.threads.map(lambda job: self._run(*job, limits, core, work), jobs))
        if parts == 1:
            results = [min(results, key=lambda result: result[0])]
        for group, (_, hand, sheet, blocks, scopes, done) in zip(groups, results, strict=True):
            self.selection[group] = hand.held[:-1, : len(group)].T
            self.weight[scopes] = sheet.weight
            self.shared_weight[np.ix_(group, blocks)] = sheet.shared_weight[: len(group)]
            self.work += done[0]
            self.steps += done[1]
        self.shared_weight = np.maximum(self.shared_weight, self.shared_weight.T)
        return sum(result[0] for result in results)

    def _run(
        self,
        group: Ints,
        spare: Ints,
        excess: Ints,
        random: np.random.Generator,
        limits,
        core: Mask,
        work: int,
    ):
        problem, c, rows = self.problem, self.columns, self.problem.rows
        scopes = np.flatnonzero(rows.scopes[:, group].any(axis=1))
        involved = rows.scopes[scopes].any(axis=0) | self.shared_weight[group].any(axis=0)
        blocks = np.concatenate([group, np.setdiff1d(np.flatnonzero(involved), group)])
        start, units, dense = self.selection[blocks], len(c.size), c.dense.shape[1]
        holds = rows.holds[scopes][:, self.order] & (self.scale > 0)
        over, under = np.where(holds, -limits[1][scopes], -_FAR), np.where(holds, limits[0][scopes], -_FAR)
        share = np.ascontiguousarray(rows.scopes[np.ix_(scopes, blocks)].T)
        links = csr_array(share)
        sheet = kernel.Sheet(
            over=np.ascontiguousarray(over),
            under=np.ascontiguousarray(under),
            weight=self.weight[scopes],
            near=np.ascontiguousarray(
                np.stack([over[:, :dense], under[:, :dense]], axis=1), dtype=np.float32
            ),
            broken=(np.maximum(over, under)[:, dense:] > 1e-10).sum(axis=1),
            share=share,
            scope_start=links.indptr.astype(np.uint32),
            scope=links.indices.astype(np.uint32),
            shared=np.zeros((len(blocks), len(blocks)), dtype=np.int64),
            shared_weight=self.shared_weight[np.ix_(blocks, blocks)],
        )
        pools = np.array(problem.blocks)[group]
        own = np.array([start[: len(group)][pools == p].sum(axis=0) for p in range(len(problem.pools))])
        reachable = own.any(axis=0) | (core & (spare[np.unique(pools)] > 0).any(axis=0))
        hand = kernel.Hand(
            held=np.zeros((units, len(blocks)), dtype=np.uint8),
            member=np.empty((len(group), units), dtype=np.int64),
            count=np.zeros(len(group), dtype=np.int64),
            pool=pools,
            spare=np.pad(spare + own, ((0, 0), (0, 1)), constant_values=1).astype(np.int32),
            excess=np.pad(excess - own, ((0, 0), (0, 1)), constant_values=1).astype(np.int32),
            worth=np.pad((self.worth * TUNE["mu"]).clip(-TUNE["cap"], TUNE["cap"]), ((0, 0), (0, 1))).astype(
                np.float32
            ),
            core=random.permutation(np.flatnonzero(reachable & (c.size[:-1] > 0))),
            stimuli=np.flatnonzero(np.append((own + spare).any(axis=0) & (c.size[:-1] == 0), True)),
            moved=np.zeros(units, dtype=np.int64),
        )
        scratch = kernel.Scratch(
            clock=np.zeros(3, dtype=np.int64),
            random=random.integers(2**63, size=1, dtype=np.uint64),
            fault=np.empty((4096, 2), dtype=np.int64),
            leaver=np.empty(units, dtype=np.int64),
            leaver_bits=np.empty(units, dtype=np.uint64),
            leaver_help=np.empty(units, dtype=np.float32),
            leaver_credit=np.empty(units, dtype=np.float32),
            passed=np.empty(units + 1, dtype=np.uint32),
            full=np.zeros(len(group), dtype=np.uint64),
            empty=np.zeros(len(group), dtype=np.uint64),
            trail=np.empty((4 * units + 256, 3), dtype=np.int64),
            tune=np.array(list(TUNE.values()), dtype=float),
        )
        faults = kernel.search(c, sheet, hand, scratch, start, work)
        return faults, hand, sheet, blocks, scopes, scratch.clock


def _columns(problem: Problem) -> tuple[kernel.Columns, Ints, Floats]:
    """The kernel's view of the rows, the problem's row behind each of its rows, and their scales."""
    rows, units = problem.rows, problem.units
    matrix, count = rows.coefficients, len(units)
    entries = np.diff(matrix.indptr)
    counting = ((matrix != matrix.floor()).sum(axis=1) == 0) & (
        abs(matrix) @ np.ones(count) <= matrix.sign() @ np.maximum(units.size, 1)
    )
    single = matrix[:, units.size == 1] if (units.size == 1).any() else matrix
    filled = np.maximum(np.diff(single.indptr), 1)
    mean, square = single.sum(axis=1) / single.shape[1], (single * single).sum(axis=1) / single.shape[1]
    spread = np.sqrt(np.maximum(square - mean**2, 0) * single.shape[1] / filled)
    spread = np.where(spread > 1e-6 * abs(mean), spread, abs(mean))
    scale = np.where(counting | (spread == 0), 1.0, TUNE["cs"] / np.maximum(spread, 1e-300))
    is_length = (
        (abs(matrix) @ np.ones(count) == units.size.sum())
        & (entries == (units.size > 0).sum())
        & counting
        & (rows.low == rows.high)
    )
    scale[is_length] = TUNE["lens"]
    length = np.where(rows.holds[:, is_length], rows.low[is_length], 0).max(axis=1, initial=0)
    centred = ~counting & (entries > count / 2) & ~rows.holds[length == 0].any(axis=0) & bool(TUNE["centre"])
    per_item = centred * matrix.sum(axis=1) / units.size.sum()
    matrix = matrix - csr_array(per_item[:, None]) @ csr_array(units.size[None])
    offset = np.outer(length, per_item)

    is_dense = (entries > max(count // 50, 16)) | (rows.low > 0) | (rows.auxiliary >= 0)
    dense = np.flatnonzero(is_dense)[np.argsort(-entries[is_dense], kind="stable")][:_MAX_DENSE]
    width = -(-max(len(dense), 1) // 32) * 32  # whole SIMD vectors; the padding has scale 0
    order = np.concatenate(
        [dense, np.zeros(width - len(dense), dtype=int), np.setdiff1d(np.arange(len(rows)), dense)]
    )
    scale = scale[order]
    scale[len(dense) : width] = 0
    by_unit = csr_array(vstack([(matrix[order] * scale[:, None]).T, csr_array((1, len(order)))]))
    by_unit.eliminate_zeros()
    by_unit.sort_indices()
    table = by_unit[:, :width].toarray().astype(np.float32)
    room = (rows.high - rows.low)[dense]
    bit_row = np.flatnonzero(counting[dense])[np.argsort(room[counting[dense]], kind="stable")][:64]
    bits = np.packbits(
        np.pad(table[:, bit_row] > 0, ((0, 0), (0, 64 - len(bit_row)))), axis=1, bitorder="little"
    )
    needing = np.flatnonzero(units.stimulus >= 0)
    children = csr_array(
        (np.ones(len(needing)), (units.stimulus[needing], needing)), shape=(count + 1, count)
    )
    columns = kernel.Columns(
        dense=table,
        start=by_unit.indptr.astype(np.uint32),
        sparse_start=(by_unit.indptr[:-1] + np.diff(by_unit[:, :width].indptr)).astype(np.uint32),
        row=by_unit.indices.astype(np.uint32),
        value=by_unit.data,
        bits=np.ascontiguousarray(bits).view("<u8")[:, 0],
        bit_row=bit_row,
        size=np.append(units.size, 0).astype(np.int32),
        stimulus=np.append(units.stimulus, -1),
        child_start=children.indptr.astype(np.uint32),
        child=children.indices.astype(np.int64),
        overlap_limit=problem.overlap.limit if problem.overlap else -1,
    )
    return columns, order, scale, offset
