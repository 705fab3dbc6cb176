"""The compiled inner loop: swap units until no row is broken, raising the weights of rows that stay broken.

It is one file because numba's cache notices a change only in the file of the function that it compiled.
Compiling takes longer with each array passed, so helpers take no more than they need.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from ata.assembly.compiling import Array, compiled, entry

# NumPy integers, because numba compiles a function anew for each Python literal that it is called with.
BANK: Any = np.int64(-1)  # as a source: no block gives the unit up
_IN: Any = np.int64(1)
_OUT: Any = np.int64(-1)
SLACK = 1e-10
_WORK, _TRAIL, _RANDOM = 0, 1, 2

# Tuned on the simulated cases of benchmarks/cases.py.
_LEAST_SCAN = 300  # work on one step, once it has an improving swap
_RAISE, _GROWTH, _HEAVIEST = 0.08, 1.005, 1e4  # of a row's weight, each time that no swap improves
_DRIFT = 0.05  # a swap that worsens by less than this, in the fault's own weight, is made all the same
_KICK_EVERY = 1000
_TENURE = 3  # steps that a moved unit stays put
_STIMULUS_TRIES = 30
_SETTLING_SWAPS = 2


_inner = compiled(no_cpython_wrapper=True)
_small = compiled(no_cpython_wrapper=True, forceinline=True)


class Columns(NamedTuple):
    """Each unit's coefficients, scaled. Dense rows come first. The last unit is nothing, for adds and drops."""

    dense: Array  # [unit, dense row], float32: for choosing a move
    start: Array  # of the unit's entries in `row` and `value`, float64: for making it
    sparse_start: Array
    row: Array
    value: Array
    bits: Array  # one for each of the tightest counting rows that the unit is in
    bit_row: Array
    moves: Array  # [pool, row]: whether any of the pool's units stands in the row
    size: Array
    stimulus: Array
    child_start: Array
    child: Array
    overlap_limit: int


class Sheet(NamedTuple):
    """The rows' state in each scope."""

    over: Array  # [scope, row]: total - high
    under: Array  # low - total
    weight: Array
    price: Array  # [row]: of missing a soft row by one; 0 for a hard row
    near: Array  # [scope, (over, under), dense row], float32
    broken: Array  # [scope]: how many sparse rows are
    share: Array  # [block, scope]: the block's weight in the scope
    scope_start: Array
    scope: Array
    shared: Array  # [block, block]: items in common
    shared_weight: Array  # 0 where overlap is not limited


class Hand(NamedTuple):
    """What the blocks hold. The first `len(length)` are active; the rest only stand in rows and overlap."""

    held: Array  # [unit, block]
    member: Array  # [active block, k]
    length: Array
    pool: Array
    spare: Array  # [pool, unit]: further uses allowed
    excess: Array  # uses that may be given up
    worth: Array  # [pool, unit]: the LP's reduced cost of one more use, which keeps the search near its choice
    kind: Array  # [active block]: its class
    leaning: Array  # [class, unit]: what the unit is worth to the class, beyond its worth to the pool
    crowding: float  # how much each use of an item lowers the worth of the next, where overlap binds
    core: Array  # the units to try, shuffled
    moved: Array  # [unit]: the step until which it stays put
    scan: int  # the most work on one step


class Trail(NamedTuple):
    clock: Array  # at _WORK, _TRAIL and _RANDOM
    step: Array  # [k, (block, unit, sign)]
    changed: Array  # [block]: its bits in `Scratch` are out of date


class Scratch(NamedTuple):
    fault: Array  # [k, (scope or block, row or -1 - other block)]
    leaver: Array
    leaver_bits: Array
    leaver_help: Array
    passed: Array
    limit_bits: Array  # [block, (rows at their upper limit, at their lower)]


def scratch(hand: Hand, seed: int) -> tuple[Trail, Scratch]:
    units, blocks = len(hand.held), len(hand.length)
    return Trail(
        clock=np.array([0, 0, seed], dtype=np.int64),
        step=np.empty((4 * units + 256, 3), dtype=np.int64),
        changed=np.ones(blocks, dtype=np.uint8),
    ), Scratch(
        fault=np.empty((4096, 2), dtype=np.int64),
        leaver=np.empty(units, dtype=np.int64),
        leaver_bits=np.empty(units, dtype=np.uint64),
        leaver_help=np.empty(units, dtype=np.float32),
        passed=np.empty(units + 1, dtype=np.uint32),
        limit_bits=np.zeros((blocks, 2), dtype=np.uint64),
    )


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@_small
def _uniform(clock: Array) -> float:
    clock[_RANDOM] = np.uint64(clock[_RANDOM]) * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(np.uint64(clock[_RANDOM]) >> np.uint64(32)) / 2**32


@_small
def _random(clock: Array, below: int) -> Any:
    return np.int64(_uniform(clock) * below)


@_small
def _count(c: Columns, t: Sheet, held: Array, b: int, u: int, sign: int, first: int) -> float:
    """Add a unit to a block's totals, from its entry `first` on, or take it out. Returns the change in penalty."""
    change, dense = 0.0, t.near.shape[2]
    for k in range(t.scope_start[b], t.scope_start[b + 1]):
        s = t.scope[k]
        times = sign * t.share[b, s]
        for e in range(first, c.start[u + 1]):
            r = c.row[e]
            before = max(t.over[s, r], t.under[s, r], 0.0)
            t.over[s, r] += times * c.value[e]
            t.under[s, r] -= times * c.value[e]
            after = max(t.over[s, r], t.under[s, r], 0.0)
            change += t.weight[s, r] * (after - before)
            if r < dense:
                t.near[s, 0, r], t.near[s, 1, r] = t.over[s, r], t.under[s, r]
            else:
                t.broken[s] += (after > SLACK) - (before > SLACK)
    if c.overlap_limit >= 0:
        for g in range(held.shape[1]):
            if held[u, g] and g != b:
                before = max(t.shared[b, g] - c.overlap_limit, 0)
                t.shared[b, g] += sign * c.size[u]
                t.shared[g, b] = t.shared[b, g]
                change += t.shared_weight[b, g] * (max(t.shared[b, g] - c.overlap_limit, 0) - before)
    held[u, b] = sign > 0 and u < len(c.size) - 1
    return change


@_inner
def _probe(c: Columns, t: Sheet, held: Array, b: int, g: int, i: int, j: int) -> float:
    """What sparse rows and overlap add to the cost of b giving i for j, taken from g."""
    change = 0.0
    moves = 2 if g == BANK else 4
    for k in range(2 * moves):
        m = k if k < moves else 2 * moves - 1 - k
        u = i if m == 0 or m == 3 else j
        step = _count(
            c, t, held, b if m < 2 else g, u, (1 if m & 1 else -1) * (1 if k < moves else -1), c.sparse_start[u]
        )
        change += step if k < moves else 0.0
    return change


@_inner
def _put(c: Columns, t: Sheet, h: Hand, x: Trail, b: int, u: int, sign: int) -> float:
    """Put a unit in a block or take it out, and note it on the trail."""
    if u == len(c.size) - 1:
        return 0.0
    if b < len(h.length):
        if sign > 0:
            h.member[b, h.length[b]] = u
        else:
            k = h.length[b] - 1
            while h.member[b, k] != u:
                k -= 1
            h.member[b, k] = h.member[b, h.length[b] - 1]
        h.length[b] += sign
        x.changed[b] = 1
        h.spare[h.pool[b], u] -= sign
        h.excess[h.pool[b], u] += sign
        h.worth[h.pool[b], u] -= sign * h.crowding * c.size[u]
    k = x.clock[_TRAIL] % len(x.step)
    x.step[k, 0], x.step[k, 1], x.step[k, 2] = b, u, sign
    x.clock[_TRAIL] += 1
    x.clock[_WORK] += 8
    return _count(c, t, h.held, b, u, sign, c.start[u])


@_inner
def _swap(c: Columns, t: Sheet, h: Hand, x: Trail, b: int, g: int, i: int, j: int) -> float:
    change = 0.0
    for m in range(2 if g == BANK else 4):
        change += _put(c, t, h, x, b if m < 2 else g, i if m == 0 or m == 3 else j, _IN if m & 1 else _OUT)
    return change


@_small
def _penalty(dense: Array, t: Sheet, s: int, times: float, i: int, j: int) -> float:
    """A scope's dense penalty if j replaced i."""
    total, k, zero = np.float32(0), np.float32(times), np.float32(0)
    for r in range(t.near.shape[2]):
        d = k * (dense[j, r] - dense[i, r])
        total += t.weight[s, r] * max(max(t.near[s, 0, r] + d, t.near[s, 1, r] - d), zero)
    return float(total)


@_small
def _after(dense: Array, t: Sheet, b: int, g: int, i: int, j: int, ceiling: float) -> float:
    """The dense penalty of both blocks' scopes after a swap; it may stop short once past the ceiling."""
    total = 0.0
    for k in range(t.scope_start[b], t.scope_start[b + 1]):
        s = t.scope[k]
        total += _penalty(dense, t, s, t.share[b, s] - (0.0 if g == BANK else t.share[g, s]), i, j)
    if g != BANK and total < ceiling:
        for k in range(t.scope_start[g], t.scope_start[g + 1]):
            s = t.scope[k]
            if t.share[b, s] == 0:
                total += _penalty(dense, t, s, -t.share[g, s], i, j)
    return total


@_small
def _effect(c: Columns, held: Array, r: int, u: int) -> float:
    """A unit's coefficient in a row; a negative row stands for overlap with block -1 - r."""
    if r < 0:
        return float(c.size[u] * held[u, -1 - r])
    if r < c.dense.shape[1]:
        return float(c.dense[u, r])
    for e in range(c.sparse_start[u], c.start[u + 1]):
        if c.row[e] == r:
            return float(c.value[e])
    return 0.0


@_small
def _can_take(stimulus: Array, held: Array, b: int, u: int) -> bool:
    return bool(not held[u, b] and (stimulus[u] < 0 or held[stimulus[u], b]))


@_inner
def _source(h: Hand, clock: Array, b: int, u: int) -> Any:
    """Where block b can get a unit: the bank, another active block, or (b itself) nowhere."""
    spare, active = h.spare[h.pool[b], u], len(h.length)
    if spare > 0 and _uniform(clock) < 0.75:
        return BANK
    first: int = _random(clock, active)
    for k in range(active):
        g = first + k - (active if first + k >= active else 0)
        if (h.held[u, g] or u == len(h.held) - 1) and h.pool[g] == h.pool[b] and g != b:
            return g
    return BANK if spare > 0 else b


@_small
def _mark_limits(bit_row: Array, t: Sheet, bits: Array, b: int) -> None:
    full, empty = np.uint64(0), np.uint64(0)
    for k in range(t.scope_start[b], t.scope_start[b + 1]):
        s = t.scope[k]
        for bit in range(len(bit_row) if t.share[b, s] > 0 else 0):
            full |= np.uint64(t.near[s, 0, bit_row[bit]] > -0.5) << np.uint64(bit)
            empty |= np.uint64(t.near[s, 1, bit_row[bit]] > -0.5) << np.uint64(bit)
    bits[b, 0], bits[b, 1] = full, empty


@_inner
def _best_swap(
    c: Columns,
    t: Sheet,
    h: Hand,
    x: Trail,
    w: Scratch,
    b: int,
    r: int,
    way: float,
    reward: float,
    allowed: int,
    step: int,
) -> tuple[float, int, int, int]:
    """The best of a sample of swaps that move row r of block b this way: (change, source, out, in).

    Most pairs would push counting rows past their limits. Bit masks discard those that break more than
    `allowed` rows, many times faster than the penalty can be computed.
    """
    for g in range(len(h.length)):
        if x.changed[g]:
            _mark_limits(c.bit_row, t, w.limit_bits, g)
            x.changed[g] = 0
    nothing, leavers = len(c.size) - 1, 0
    sparse = not 0 <= r < c.dense.shape[1]
    most = -np.inf
    for k in range(h.length[b] + 1):
        i = h.member[b, k] if k < h.length[b] else nothing
        if (c.size[i] or i == nothing) and h.moved[i] <= step:
            w.leaver[leavers], w.leaver_bits[leavers] = i, c.bits[i]
            w.leaver_help[leavers] = -way * _effect(c, h.held, r, i)
            most = max(most, w.leaver_help[leavers])
            leavers += 1
    if sparse and most > 0:
        kept = 0
        for k in range(leavers):
            if w.leaver_help[k] > 0:
                w.leaver[kept], w.leaver_bits[kept], w.leaver_help[kept] = (
                    w.leaver[k],
                    w.leaver_bits[k],
                    w.leaver_help[k],
                )
                kept += 1
        leavers = kept
    best, best_g, best_i, best_j = np.inf, BANK, nothing, nothing
    work, first = leavers // 8, _random(x.clock, len(h.core) + 1)
    for n in range(-2, len(h.core)):
        if work > (_LEAST_SCAN if best < 0 else h.scan):
            break
        j = nothing if n < 0 else h.core[first + n - (len(h.core) if first + n >= len(h.core) else 0)]
        work += n & 7 == 0
        if not _can_take(c.stimulus, h.held, b, j) or h.moved[j] > step:
            continue
        helps = np.float32(way * _effect(c, h.held, r, j))
        g = _source(h, x.clock, b, j) if most + helps > 0 else b
        if g == b:
            continue
        gained = c.bits[j] & (w.limit_bits[b, 0] if g == BANK else w.limit_bits[b, 0] | w.limit_bits[g, 1])
        lost = ~c.bits[j] & (w.limit_bits[b, 1] if g == BANK else w.limit_bits[b, 1] | w.limit_bits[g, 0])
        breaks, passed = np.uint64(allowed + 2 * abs(c.size[j] - 1)), 0
        for k in range(leavers):
            w.passed[passed] = k
            broken = _popcount((gained & ~w.leaver_bits[k]) | (lost & w.leaver_bits[k]))
            passed += (broken <= breaks) & (w.leaver_help[k] + helps > 0)
        work += 2 + leavers // 16 + passed
        now = _after(c.dense, t, b, g, nothing, nothing, np.inf) if passed else 0.0
        for p in range(passed):
            k = w.passed[p]
            i = w.leaver[k]
            if i == j or (h.excess[h.pool[b], i] <= 0 if g == BANK else not _can_take(c.stimulus, h.held, g, i)):
                continue
            credit = reward * (w.leaver_help[k] + helps) if sparse else 0.0
            change = h.leaning[h.kind[b], i] - h.leaning[h.kind[b], j] - now
            if g == BANK:
                change += h.worth[h.pool[b], i] + h.crowding * c.size[i] - h.worth[h.pool[b], j]
            else:
                change += h.leaning[h.kind[g], j] - h.leaning[h.kind[g], i]
            if change - credit >= best:
                continue
            change += _after(c.dense, t, b, g, i, j, best + credit - change)
            if change - credit < best:
                change += _probe(c, t, h.held, b, g, i, j)
                work += 4
                if change < best:
                    best, best_g, best_i, best_j = change, g, i, j
    x.clock[_WORK] += work
    return best, best_g, best_i, best_j


@_inner
def _close(c: Columns, t: Sheet, h: Hand, x: Trail, b: int, stimulus: int) -> float:
    change, first = 0.0, np.int64(c.child_start[stimulus])
    for e in range(first - 1, c.child_start[stimulus + 1]):
        u = stimulus if e < first else c.child[e]
        if h.held[u, b]:
            change += _put(c, t, h, x, b, u, _OUT)
    return change


@_inner
def _open(c: Columns, t: Sheet, h: Hand, x: Trail, b: int, stimulus: int) -> float:
    """Take a stimulus, and greedily those of its items that help."""
    nothing, change, choice, sign = len(c.size) - 1, 0.0, stimulus, _IN
    while True:
        step = _put(c, t, h, x, b, choice, sign)
        change += step
        if sign == _OUT:
            break
        if step >= 0 and (c.size[choice] or choice == nothing):
            sign = _OUT
            continue
        best, choice = np.inf, nothing
        for e in range(c.child_start[stimulus], c.child_start[stimulus + 1]):
            u = c.child[e]
            if not h.held[u, b] and h.spare[h.pool[b], u] > 0:
                after = _after(c.dense, t, b, BANK, nothing, u, np.inf)
                x.clock[_WORK] += 1
                if after < best:
                    best, choice = after, u
    return change


@_inner
def _settle(c: Columns, t: Sheet, h: Hand, x: Trail, b: int) -> float:
    """Swap items among a block's own stimuli while that helps."""
    nothing, bank, total = len(c.size) - 1, BANK, 0.0
    for _ in range(_SETTLING_SWAPS):
        now = _after(c.dense, t, b, bank, nothing, nothing, np.inf)
        best, best_i, best_j = -1e-4, nothing, nothing
        for m in range(h.length[b] if now > 0 else 0):
            for e in range(c.child_start[h.member[b, m]], c.child_start[h.member[b, m] + 1]):
                j = c.child[e]
                for k in range(h.length[b] if not h.held[j, b] and h.spare[h.pool[b], j] > 0 else 0):
                    i = h.member[b, k]
                    change = _after(c.dense, t, b, bank, i, j, np.inf) - now
                    x.clock[_WORK] += 1
                    if change < best and c.size[i]:
                        change += _probe(c, t, h.held, b, bank, i, j)
                        if change < best:
                            best, best_i, best_j = change, i, j
        if best_j == nothing:
            break
        total += _swap(c, t, h, x, b, bank, best_i, best_j)
    return total


@_inner
def _exchange(c: Columns, t: Sheet, h: Hand, x: Trail, b: int, g: int, i: int, j: int) -> float:
    change = 0.0
    for k in range(1 if g == BANK else 2):
        change += _close(c, t, h, x, g if k else b, j if k else i)
    for k in range(0 if g == BANK else 1, -1, -1):
        change += _open(c, t, h, x, g if k else b, i if k else j)
    return change


@_inner
def _undo(c: Columns, t: Sheet, h: Hand, x: Trail, mark: int) -> None:
    for n in range(x.clock[_TRAIL] - 1, mark - 1, -1):
        k = n % len(x.step)
        x.clock[_TRAIL] = n
        _put(c, t, h, x, x.step[k, 0], x.step[k, 1], -x.step[k, 2])
    x.clock[_TRAIL] = mark


@_inner
def _swap_stimuli(c: Columns, t: Sheet, h: Hand, x: Trail, stimuli: Array, b: int, step: int, kick: bool) -> bool:
    """Try some exchanges of a stimulus with its items, settle the most promising, and keep it if it helps."""
    nothing, mark = len(c.size) - 1, x.clock[_TRAIL]
    best, best_g, best_i, best_j = np.inf, BANK, nothing, nothing
    for _ in range(2 if kick else _STIMULUS_TRIES):
        i = h.member[b, _random(x.clock, h.length[b])] if h.length[b] and _uniform(x.clock) < 0.94 else nothing
        i = i if c.size[i] == 0 else c.stimulus[i] if c.stimulus[i] >= 0 else nothing
        i = i if h.held[i, b] else nothing
        j = stimuli[_random(x.clock, len(stimuli))]
        g = _source(h, x.clock, b, j)
        x.clock[_WORK] += 1
        if g == b or i == j or h.held[j, b] or (g != BANK and h.held[i, g]) or max(h.moved[i], h.moved[j]) > step:
            continue
        change = _exchange(c, t, h, x, b, g, i, j)
        _undo(c, t, h, x, mark)
        if change < best:
            best, best_g, best_i, best_j = change, g, i, j
    change = _exchange(c, t, h, x, b, best_g, best_i, best_j)
    for k in range(1 if best_g == BANK else 2):
        change += _settle(c, t, h, x, best_g if k else b)
    for n in range(mark, x.clock[_TRAIL]):
        if h.excess[h.pool[b], x.step[n % len(x.step), 1]] < 0:
            change = np.inf
    if change < (np.inf if kick else -1e-9):
        h.moved[best_i] = h.moved[best_j] = step + 3 * _TENURE
        h.moved[nothing] = 0
        return True
    _undo(c, t, h, x, mark)
    return False


@_inner
def _list_faults(
    t: Sheet, clock: Array, fault: Array, active: int, overlap_limit: int, allowance: float
) -> tuple[int, float]:
    """How many, and the highest price of a missed soft row. Those are one fault, if they cost more than is allowed."""
    faults, missed, cost, dearest = 1, 0, 0.0, 0.0
    for s in range(len(t.over)):
        for r in range(t.over.shape[1] if t.broken[s] else t.near.shape[2]):
            miss = max(t.over[s, r], t.under[s, r])
            if miss > SLACK and t.price[r]:
                missed, cost, dearest = missed + 1, cost + miss * t.price[r], max(dearest, t.price[r])
                if _uniform(clock) * missed < 1:
                    fault[0, 0], fault[0, 1] = s, r
            elif miss > SLACK and faults < len(fault):
                fault[faults, 0], fault[faults, 1] = s, r
                faults += 1
        clock[_WORK] += (t.over.shape[1] if t.broken[s] else t.near.shape[2]) // 16
    if not missed or cost <= allowance + SLACK:
        faults -= 1
        fault[0, 0], fault[0, 1] = fault[faults, 0], fault[faults, 1]
    for b in range(active if overlap_limit >= 0 else 0):
        for g in range(b + 1, len(t.shared)):
            if t.shared[b, g] > overlap_limit and t.shared_weight[b, g] and faults < len(fault):
                fault[faults, 0], fault[faults, 1] = b, -1 - g
                faults += 1
    return faults, dearest


@_small
def _raise_weight(t: Sheet, s: int, r: int, dearest: float) -> None:
    if r < 0:
        raised = min(t.shared_weight[s, -1 - r] * _GROWTH + _RAISE, _HEAVIEST)
        t.shared_weight[s, -1 - r] = t.shared_weight[-1 - r, s] = raised
    elif not t.price[r]:
        t.weight[s, r] = min(t.weight[s, r] * _GROWTH + _RAISE, _HEAVIEST)
    else:  # soft rows rise together, so that swaps trade them at their prices
        for soft in range(len(t.price)):
            for g in range(len(t.weight) if t.price[soft] else 0):
                t.weight[g, soft] = min(
                    t.weight[g, soft] * _GROWTH + _RAISE * min(t.price[soft] / dearest, 1), _HEAVIEST
                )


@_small
def _aim(moves: Array, t: Sheet, pool: Array, clock: Array, s: int, r: int) -> tuple[int, int, float, float]:
    """For a fault: a block that can mend it, its row there, the way to move that, and the reward per unit."""
    active = len(pool)
    if r < 0:
        other = -1 - r < active and _uniform(clock) < 0.5
        return -1 - r if other else s, -1 - s if other else r, -1.0, np.float64(t.shared_weight[s, -1 - r])
    b, tries = _random(clock, active), 0
    while t.share[b, s] == 0 or (not moves[pool[b], r] and tries < 8):
        tries += t.share[b, s] != 0
        b = _random(clock, active)
    way = -1.0 if (t.over[s, r] > SLACK) == (t.share[b, s] > 0) else 1.0
    return b, r, way, t.weight[s, r] * abs(t.share[b, s])


@entry
def search(
    c: Columns,
    t: Sheet,
    h: Hand,
    x: Trail,
    w: Scratch,
    stimuli: Array | None,
    start: Array,
    allowance: float,
    work: int,
) -> int:
    """From the selection `start` [block, unit], until nothing is broken or the work is done. Returns the faults."""
    nothing = len(c.size) - 1
    for b in range(len(start)):
        for u in range(nothing):
            if start[b, u]:
                _put(c, t, h, x, b, u, _IN)
    x.clock[_WORK] = step = 0
    while True:
        faults, dearest = _list_faults(t, x.clock, w.fault, len(h.length), c.overlap_limit, allowance)
        if not faults or x.clock[_WORK] >= work:
            return faults
        x.clock[_WORK] += 30
        step += 1
        chosen = _random(x.clock, faults)
        s, fault = w.fault[chosen, 0], w.fault[chosen, 1]
        b, r, way, reward = _aim(c.moves, t, h.pool, x.clock, s, fault)
        # A kick makes the best move that helps this fault, whatever else it breaks.
        kick = _uniform(x.clock) < 1 / _KICK_EVERY
        draw = 100 * _uniform(x.clock)
        allowed = 64 if kick or draw < 1 else 4 if draw < 30 else 2 if draw < 75 else 1 if draw < 80 else 0
        change, g, i, j = _best_swap(c, t, h, x, w, b, r, way, reward, allowed, step)
        stuck = change > -1e-6
        if stimuli is not None:  # noqa: SIM102 (numba leaves out the branch, which is a third of its compiling)
            if (
                stuck
                and len(stimuli) > 1
                and _uniform(x.clock) < 1 / 3
                and _swap_stimuli(c, t, h, x, stimuli, b, step, kick)
            ):
                continue
        if change < (np.inf if kick else _DRIFT * reward):
            _swap(c, t, h, x, b, g, i, j)
            h.moved[i] = h.moved[j] = step + _TENURE * (10 if kick else 1) + int(_uniform(x.clock) * (_TENURE + 1))
            h.moved[nothing] = 0
        if stuck:
            _raise_weight(t, s, fault, dearest)
