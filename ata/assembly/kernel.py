"""The compiled inner loop: swap units until no row is broken, raising the weights of rows that stay broken.

It is one file because numba's cache notices a change only in the file of the function that it compiled.
Nothing here allocates, so reference counting is off, which makes calls several times cheaper.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# NumPy integers, because numba compiles a function anew for each Python literal that it is called with.
BANK: Any = np.int64(-1)  # as a source: no block gives the unit up
_IN: Any = np.int64(1)
_OUT: Any = np.int64(-1)
_SLACK = 1e-10
_TENURE = 3


def _compiled(**options: Any) -> Callable[[F], F]:
    fast = {"reassoc", "nsz", "nnan", "contract"}
    return cast(
        Callable[[F], F],
        njit(_nrt=False, fastmath=fast, error_model="numpy", no_cfunc_wrapper=True, **options),
    )


_inner = _compiled(no_cpython_wrapper=True)
_small = _compiled(no_cpython_wrapper=True, forceinline=True)
_entry = _compiled(nogil=True, cache=True)


class Columns(NamedTuple):
    """Each unit's coefficients, scaled. Dense rows come first. The last unit is nothing, for adds and drops."""

    dense: Array  # [unit, dense row], float32: for choosing a move
    start: Array  # of the unit's entries in `row` and `value`, float64: for making it
    sparse_start: Array
    row: Array
    value: Array
    bits: Array  # one for each of the tightest counting rows that the unit is in
    bit_row: Array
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
    near: Array  # [scope, (over, under), dense row], float32
    broken: Array  # [scope]: how many sparse rows are
    share: Array  # [block, scope]: the block's weight in the scope
    scope_start: Array
    scope: Array
    shared: Array  # [block, block]: items in common
    shared_weight: Array  # 0 where overlap is not limited


class Hand(NamedTuple):
    """What the blocks hold. The first `len(count)` are active; the rest only stand in rows and overlap."""

    held: Array  # [unit, block]
    member: Array  # [active block, k]
    count: Array
    pool: Array
    spare: Array  # [pool, unit]: further uses allowed
    excess: Array  # uses that may be given up
    worth: Array  # [pool, unit]: the LP's reduced cost, which keeps the search near the LP's choice of units
    core: Array  # the units to try, shuffled
    stimuli: Array
    moved: Array  # [unit]: the step until which it stays put


class Scratch(NamedTuple):
    clock: Array  # work done, step, and length of the trail
    random: Array
    fault: Array  # [k, (scope or block, row or -1 - other block)]
    leaver: Array
    leaver_bits: Array
    leaver_help: Array
    leaver_credit: Array
    passed: Array
    full: Array  # [block]: bits of the rows at their upper limit
    empty: Array
    trail: Array  # [k, (block, unit, sign)]
    tune: Array


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@_small
def _random(state: Array, below: int) -> int:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32))


@_small
def _count(c: Columns, t: Sheet, h: Hand, b: int, u: int, sign: int, first: int) -> float:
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
                t.broken[s] += (after > _SLACK) - (before > _SLACK)
    if c.overlap_limit >= 0:
        for g in range(h.held.shape[1]):
            if h.held[u, g] and g != b:
                before = max(t.shared[b, g] - c.overlap_limit, 0)
                t.shared[b, g] += sign * c.size[u]
                t.shared[g, b] = t.shared[b, g]
                change += t.shared_weight[b, g] * (max(t.shared[b, g] - c.overlap_limit, 0) - before)
    h.held[u, b] = sign > 0 and u < len(c.size) - 1
    return change


@_inner
def _probe(c: Columns, t: Sheet, h: Hand, b: int, g: int, i: int, j: int) -> float:
    """What sparse rows and overlap add to the cost of b giving i for j, taken from g."""
    change = 0.0
    moves = 2 if g == BANK else 4
    for k in range(2 * moves):
        m = k if k < moves else 2 * moves - 1 - k
        u = i if m == 0 or m == 3 else j
        step = _count(
            c, t, h, b if m < 2 else g, u, (1 if m & 1 else -1) * (1 if k < moves else -1), c.sparse_start[u]
        )
        change += step if k < moves else 0.0
    return change


@_inner
def _put(c: Columns, t: Sheet, h: Hand, x: Scratch, b: int, u: int, sign: int) -> float:
    """Put a unit in a block or take it out, and note it on the trail."""
    if u == len(c.size) - 1:
        return 0.0
    if b < len(h.count):
        if sign > 0:
            h.member[b, h.count[b]] = u
        else:
            k = h.count[b] - 1
            while h.member[b, k] != u:
                k -= 1
            h.member[b, k] = h.member[b, h.count[b] - 1]
        h.count[b] += sign
        h.spare[h.pool[b], u] -= sign
        h.excess[h.pool[b], u] += sign
    k = x.clock[2] % len(x.trail)
    x.trail[k, 0], x.trail[k, 1], x.trail[k, 2] = b, u, sign
    x.clock[2] += 1
    x.clock[0] += 8
    return _count(c, t, h, b, u, sign, c.start[u])


@_inner
def _swap(c: Columns, t: Sheet, h: Hand, x: Scratch, b: int, g: int, i: int, j: int) -> float:
    change = 0.0
    for m in range(2 if g == BANK else 4):
        change += _put(c, t, h, x, b if m < 2 else g, i if m == 0 or m == 3 else j, _IN if m & 1 else _OUT)
    return change


@_small
def _penalty(c: Columns, t: Sheet, s: int, times: float, i: int, j: int) -> float:
    """A scope's dense penalty if j replaced i."""
    total, k, zero = np.float32(0), np.float32(times), np.float32(0)
    for r in range(t.near.shape[2]):
        d = k * (c.dense[j, r] - c.dense[i, r])
        total += t.weight[s, r] * max(max(t.near[s, 0, r] + d, t.near[s, 1, r] - d), zero)
    return float(total)


@_small
def _after(c: Columns, t: Sheet, b: int, g: int, i: int, j: int, ceiling: float) -> float:
    """The dense penalty of both blocks' scopes after a swap; it may stop short once past the ceiling."""
    total = 0.0
    for k in range(t.scope_start[b], t.scope_start[b + 1]):
        s = t.scope[k]
        total += _penalty(c, t, s, t.share[b, s] - (0.0 if g == BANK else t.share[g, s]), i, j)
    if g != BANK and total < ceiling:
        for k in range(t.scope_start[g], t.scope_start[g + 1]):
            s = t.scope[k]
            if t.share[b, s] == 0:
                total += _penalty(c, t, s, -t.share[g, s], i, j)
    return total


@_small
def _effect(c: Columns, h: Hand, r: int, u: int) -> float:
    """A unit's coefficient in a row; a negative row stands for overlap with block -1 - r."""
    if r < 0:
        return float(c.size[u] * h.held[u, -1 - r])
    if r < c.dense.shape[1]:
        return float(c.dense[u, r])
    for e in range(c.sparse_start[u], c.start[u + 1]):
        if c.row[e] == r:
            return float(c.value[e])
    return 0.0


@_small
def _can_take(c: Columns, h: Hand, b: int, u: int) -> bool:
    return bool(not h.held[u, b] and (c.stimulus[u] < 0 or h.held[c.stimulus[u], b]))


@_inner
def _source(h: Hand, x: Scratch, b: int, u: int) -> int:
    """Where block b can get a unit: the bank, another active block, or (b itself) nowhere."""
    spare, active = h.spare[h.pool[b], u], len(h.count)
    if spare > 0 and _random(x.random, 4):
        return BANK
    first = _random(x.random, active)
    for k in range(active):
        g = first + k - (active if first + k >= active else 0)
        if (h.held[u, g] or u == len(h.held) - 1) and h.pool[g] == h.pool[b] and g != b:
            return g
    return BANK if spare > 0 else b


@_inner
def _mark_limits(c: Columns, t: Sheet, x: Scratch, b: int) -> None:
    full, empty = np.uint64(0), np.uint64(0)
    for k in range(t.scope_start[b], t.scope_start[b + 1]):
        s = t.scope[k]
        for bit in range(len(c.bit_row) if t.share[b, s] > 0 else 0):
            full |= np.uint64(t.near[s, 0, c.bit_row[bit]] > -0.5) << np.uint64(bit)
            empty |= np.uint64(t.near[s, 1, c.bit_row[bit]] > -0.5) << np.uint64(bit)
    x.full[b], x.empty[b] = full, empty


@_inner
def _best_swap(
    c: Columns,
    t: Sheet,
    h: Hand,
    x: Scratch,
    b: int,
    r: int,
    way: float,
    reward: float,
    allowed: int,
    step: int,
) -> tuple[float, int, int, int]:
    """The best of a sample of swaps that move row r of block b this way (any swap, if `way` is 0).

    Most pairs would push counting rows past their limits. Bit masks discard those that break more than
    `allowed` rows, many times faster than the penalty can be computed.
    """
    nothing, leavers = len(c.size) - 1, 0
    sparse = not 0 <= r < c.dense.shape[1]
    most = -np.inf
    for k in range(h.count[b] + 1):
        i = h.member[b, k] if k < h.count[b] else nothing
        if (c.size[i] or i == nothing) and h.moved[i] <= step:
            x.leaver[leavers], x.leaver_bits[leavers] = i, c.bits[i]
            x.leaver_help[leavers] = -way * _effect(c, h, r, i) if way else 1.0
            x.leaver_credit[leavers] = np.nan
            x.leaver_credit[leavers] = 1.0
            most = max(most, x.leaver_help[leavers])
            leavers += 1
    if sparse and most > 0:
        kept = 0
        for k in range(leavers):
            if x.leaver_help[k] > 0:
                x.leaver[kept], x.leaver_bits[kept], x.leaver_help[kept] = (
                    x.leaver[k],
                    x.leaver_bits[k],
                    x.leaver_help[k],
                )
                kept += 1
        leavers = kept
    best, best_g, best_i, best_j = np.inf, BANK, nothing, nothing
    work, first = leavers // 8, _random(x.random, len(h.core) + 1)
    for n in range(-2, len(h.core)):
        if work > (x.tune[0] if best < 0 else x.tune[1]):
            break
        j = nothing if n < 0 else h.core[first + n - (len(h.core) if first + n >= len(h.core) else 0)]
        work += n & 7 == 0
        if not _can_take(c, h, b, j) or h.moved[j] > step:
            continue
        helps = np.float32(way * _effect(c, h, r, j))
        g = _source(h, x, b, j) if most + helps > 0 else b
        if g == b:
            continue
        gained = c.bits[j] & (x.full[b] if g == BANK else x.full[b] | x.empty[g])
        lost = ~c.bits[j] & (x.empty[b] if g == BANK else x.empty[b] | x.full[g])
        breaks, passed = np.uint64(allowed + x.tune[7] * abs(c.size[j] - 1)), 0
        for k in range(leavers):
            x.passed[passed] = k
            broken = _popcount((gained & ~x.leaver_bits[k]) | (lost & x.leaver_bits[k]))
            passed += (broken <= breaks) & (x.leaver_help[k] + helps > 0)
        work += 2 + leavers // 16 + passed
        now = _after(c, t, b, g, nothing, nothing, np.inf) if passed else 0.0
        for p in range(passed):
            k = x.passed[p]
            i = x.leaver[k]
            if i == j or (h.excess[h.pool[b], i] <= 0 if g == BANK else not _can_take(c, h, g, i)):
                continue
            credit = reward * (x.leaver_help[k] + helps) if sparse else 0.0
            change = (h.worth[h.pool[b], i] - h.worth[h.pool[b], j] if g == BANK else 0.0) - now
            if change - credit >= best:
                continue
            change += _after(c, t, b, g, i, j, best + credit - change)
            if change - credit < best:
                change += _probe(c, t, h, b, g, i, j)
                work += 4
                if change < best:
                    best, best_g, best_i, best_j = change, g, i, j
    x.clock[0] += work
    return best, best_g, best_i, best_j


@_inner
def _close(c: Columns, t: Sheet, h: Hand, x: Scratch, b: int, stimulus: int) -> float:
    change = _put(c, t, h, x, b, stimulus, _OUT)
    for e in range(c.child_start[stimulus], c.child_start[stimulus + 1]):
        if h.held[c.child[e], b]:
            change += _put(c, t, h, x, b, c.child[e], _OUT)
    return change


@_inner
def _open(c: Columns, t: Sheet, h: Hand, x: Scratch, b: int, stimulus: int) -> float:
    """Take a stimulus, and greedily those of its items that help."""
    nothing, bank = len(c.size) - 1, BANK
    change = _put(c, t, h, x, b, stimulus, _IN)
    while True:
        best, choice = np.inf, nothing
        for e in range(c.child_start[stimulus], c.child_start[stimulus + 1]):
            u = c.child[e]
            if not h.held[u, b] and h.spare[h.pool[b], u] > 0:
                after = _after(c, t, b, bank, nothing, u, np.inf)
                x.clock[0] += 1
                if after < best:
                    best, choice = after, u
        step = _put(c, t, h, x, b, choice, _IN)
        if step >= 0:
            _put(c, t, h, x, b, choice, _OUT)
            return change
        change += step


@_inner
def _settle(c: Columns, t: Sheet, h: Hand, x: Scratch, b: int) -> float:
    """Swap items among a block's own stimuli while that helps."""
    nothing, bank, total = len(c.size) - 1, BANK, 0.0
    for _ in range(int(x.tune[8])):
        now = _after(c, t, b, bank, nothing, nothing, np.inf)
        best, best_i, best_j = -1e-4, nothing, nothing
        for m in range(h.count[b] if now > 0 else 0):
            for e in range(c.child_start[h.member[b, m]], c.child_start[h.member[b, m] + 1]):
                j = c.child[e]
                for k in range(h.count[b] if not h.held[j, b] and h.spare[h.pool[b], j] > 0 else 0):
                    i = h.member[b, k]
                    change = _after(c, t, b, bank, i, j, np.inf) - now
                    x.clock[0] += 1
                    if change < best and c.size[i]:
                        change += _probe(c, t, h, b, bank, i, j)
                        if change < best:
                            best, best_i, best_j = change, i, j
        if best_j == nothing:
            break
        total += _swap(c, t, h, x, b, bank, best_i, best_j)
    return total


@_inner
def _exchange(c: Columns, t: Sheet, h: Hand, x: Scratch, b: int, g: int, i: int, j: int) -> float:
    change = _close(c, t, h, x, b, i)
    if g != BANK:
        change += _close(c, t, h, x, g, j) + _open(c, t, h, x, g, i)
    return change + _open(c, t, h, x, b, j)


@_inner
def _undo(c: Columns, t: Sheet, h: Hand, x: Scratch, mark: int) -> None:
    for n in range(x.clock[2] - 1, mark - 1, -1):
        k = n % len(x.trail)
        x.clock[2] = n
        _put(c, t, h, x, x.trail[k, 0], x.trail[k, 1], -x.trail[k, 2])
    x.clock[2] = mark


@_inner
def _swap_stimuli(c: Columns, t: Sheet, h: Hand, x: Scratch, b: int, step: int) -> bool:
    """Try some exchanges of a stimulus with its items, settle the most promising, and keep it if it helps."""
    nothing, mark = len(c.size) - 1, x.clock[2]
    best, best_g, best_i, best_j = np.inf, BANK, nothing, nothing
    for _ in range(int(x.tune[9])):
        i = h.member[b, _random(x.random, h.count[b])] if h.count[b] and _random(x.random, 16) else nothing
        i = i if c.size[i] == 0 else c.stimulus[i] if c.stimulus[i] >= 0 else nothing
        j = h.stimuli[_random(x.random, len(h.stimuli))]
        g = _source(h, x, b, j)
        x.clock[0] += 1
        if (
            g == b
            or i == j
            or h.held[j, b]
            or (g != BANK and h.held[i, g])
            or max(h.moved[i], h.moved[j]) > step
        ):
            continue
        change = _exchange(c, t, h, x, b, g, i, j)
        _undo(c, t, h, x, mark)
        if change < best:
            best, best_g, best_i, best_j = change, g, i, j
    change = _exchange(c, t, h, x, b, best_g, best_i, best_j) + _settle(c, t, h, x, b)
    if best_g != BANK:
        change += _settle(c, t, h, x, best_g)
    for n in range(mark, x.clock[2]):
        if h.excess[h.pool[b], x.trail[n % len(x.trail), 1]] < 0:
            change = np.inf
    if change < -1e-9:
        h.moved[best_i] = h.moved[best_j] = step + x.tune[10]
        h.moved[nothing] = 0
        return True
    _undo(c, t, h, x, mark)
    return False


@_inner
def _list_faults(c: Columns, t: Sheet, h: Hand, x: Scratch) -> int:
    faults = 0
    for s in range(len(t.over)):
        for r in range(t.over.shape[1] if t.broken[s] else t.near.shape[2]):
            if max(t.over[s, r], t.under[s, r]) > _SLACK and faults < len(x.fault):
                x.fault[faults, 0], x.fault[faults, 1] = s, r
                faults += 1
        x.clock[0] += (t.over.shape[1] if t.broken[s] else t.near.shape[2]) // 16
    for b in range(len(h.count) if c.overlap_limit >= 0 else 0):
        for g in range(b + 1, len(t.shared)):
            if t.shared[b, g] > c.overlap_limit and t.shared_weight[b, g] and faults < len(x.fault):
                x.fault[faults, 0], x.fault[faults, 1] = b, -1 - g
                faults += 1
    return faults


@_entry
def search(c: Columns, t: Sheet, h: Hand, x: Scratch, start: Array, work: int) -> int:
    """From the selection `start` [block, unit], until nothing is broken or the work is done. Returns the faults."""
    active, nothing = len(h.count), len(c.size) - 1
    for b in range(len(start)):
        for u in range(nothing):
            if start[b, u]:
                _put(c, t, h, x, b, u, _IN)
    x.clock[0] = 0
    for b in range(active):
        _mark_limits(c, t, x, b)
    while True:
        faults = _list_faults(c, t, h, x)
        if not faults or x.clock[0] >= work:
            return faults
        x.clock[0] += 10
        x.clock[1] += 1
        step, chosen = x.clock[1], _random(x.random, faults)
        s, r = x.fault[chosen, 0], x.fault[chosen, 1]
        if r < 0:
            b, way, reward = s, -1.0, t.shared_weight[s, -1 - r]
            if -1 - r < active and _random(x.random, 2):
                b, r = -1 - r, -1 - b
        else:
            b = _random(x.random, active)
            while t.share[b, s] == 0:
                b = _random(x.random, active)
            way = -1.0 if (t.over[s, r] > _SLACK) == (t.share[b, s] > 0) else 1.0
            reward = t.weight[s, r] * abs(t.share[b, s])

        draw = _random(x.random, 100)
        allowed = (
            0
            if draw < x.tune[2]
            else 1
            if draw < x.tune[3]
            else 2
            if draw < x.tune[4]
            else 4
            if draw < 99
            else 64
        )
        kick = _random(x.random, 10000) < x.tune[22]
        change, g, i, j = _best_swap(c, t, h, x, b, r, way, reward, 64 if kick else allowed, step)
        if (
            change >= 0
            and len(h.stimuli) > 1
            and _random(x.random, 100) < x.tune[11]
            and _swap_stimuli(c, t, h, x, b, step)
        ):
            for b in range(active):
                _mark_limits(c, t, x, b)
            continue
        if change < (1e30 if kick else x.tune[5]):
            _swap(c, t, h, x, b, g, i, j)
            h.moved[i] = h.moved[j] = step + _TENURE + 30 * kick + _random(x.random, int(x.tune[12]))
            h.moved[nothing] = 0
            _mark_limits(c, t, x, b)
            _mark_limits(c, t, x, b if g == BANK else g)
        if change >= -x.tune[13]:
            for k in range(faults) if x.tune[14] else range(chosen, chosen + 1):
                s, r = x.fault[k, 0], x.fault[k, 1]
                if r < 0:
                    t.shared_weight[s, -1 - r] += x.tune[6]
                    t.shared_weight[-1 - r, s] = t.shared_weight[s, -1 - r]
                else:
                    t.weight[s, r] = min(
                        t.weight[s, r] * (1 + x.tune[24])
                        + x.tune[6] / min(max(t.over[s, r], t.under[s, r], x.tune[23]), 1.0),
                        1e4,
                    )


@_entry
def deal(
    c: Columns, centred: Array, copies: Array, load: Array, seen: Array, held: Array, shared: Array
) -> None:
    """Give each copy of a unit to the block whose totals it evens out most, avoiding sparse rows already met."""
    for u in copies:
        best, choice = np.inf, -1
        for b in range(len(load)):
            if held[u, b]:
                continue
            cost = np.float32(0)
            for r in range(load.shape[1]):
                cost += load[b, r] * centred[u, r]
            for e in range(c.sparse_start[u], c.start[u + 1]):
                cost += np.float32(100) * seen[b, c.row[e]]
            for g in range(len(load) if c.overlap_limit >= 0 else 0):
                cost += np.float32(held[u, g] * shared[b, g] * c.size[u])
            if cost < best:
                best, choice = cost, b
        if choice < 0:
            continue
        for r in range(load.shape[1]):
            load[choice, r] += centred[u, r]
        for e in range(c.sparse_start[u], c.start[u + 1]):
            seen[choice, c.row[e]] = 1
        for g in range(len(load)):
            shared[choice, g] += held[u, g] * c.size[u]
            shared[g, choice] = shared[choice, g]
        held[u, choice] = 1
