"""The compiled loop: draw a form, swap units until it breaks no row and no overlap limit, keep it, and draw again.

It is one file because numba's cache notices a change only in the file of the function that it compiled.
Nothing here allocates. The last unit is nothing, so that an add or a drop is a swap too.
"""

from typing import Any, NamedTuple

import numpy as np

from ata.assembly.compiling import Array, compiled

WORDS = 64  # in a tile of the index, which has a bit for each form
COMERS, LEAVERS = 128, 26  # the units that one step weighs against each other
FORMS, STEPS, IDLE, BLOCKED, SLACK, _HELD, _LENGTH, _TIGHT = range(8)  # places in `Hand.state`
_EXCESS = 2e-10  # that a total may have over its limit
_TENURE = 2  # steps that a moved unit stays put
_RAISE = 0.4  # of a broken row's weight, each time that no swap improves
_EXCHANGES = 12
_IN: Any = np.int64(1)  # NumPy integers, because numba compiles a function anew for each Python literal
_OUT: Any = np.int64(-1)


_STRICT = {"nsz", "nnan"}  # sums keep their order
_inner = compiled(_STRICT, no_cpython_wrapper=True)


class Rows(NamedTuple):
    """Dense rows come first."""

    dense: Array  # [unit, dense row], float32: for choosing a move
    start: Array  # of each unit's entries in `row` and `value`: for making it
    row: Array
    value: Array
    row_start: Array  # of each row's entries in `unit` and `by_row`
    unit: Array
    by_row: Array
    low: Array
    high: Array
    scale: Array  # the first weight of each row, and last that of an item of overlap


class Sets(NamedTuple):
    """None where every unit is one item. numba then leaves out each `if sets is not None`, and compiles sooner."""

    stimulus: Array
    child_start: Array
    child: Array
    take: Array  # the items that a stimulus brings, on average


class Stock(NamedTuple):
    size: Array
    deck: Array  # the units that need no stimulus, each as often as it should be drawn
    max_uses: Array
    pace: Array  # a unit may have had pace × forms + phase uses, and the slack
    phase: Array
    length: int
    overlap: int
    near: int  # an earlier form that shares fewer items is not looked at


class Made(NamedTuple):
    holders: Array  # [tile, unit, word]: a bit for each form that holds the unit
    start: Array  # of each form in `unit`
    unit: Array
    uses: Array


class Hand(NamedTuple):
    """The form in the making, and room to work."""

    state: Array
    random: Array
    member: Array
    place: Array  # of each unit in `member`, or -1
    total: Array
    weight: Array
    moved: Array  # the step at which each unit last moved
    slot: Array  # of each unit among the comers or the leavers, or 0
    comer: Array
    leaver: Array
    block: Array  # [dense row, comer]
    cost: Array  # [leaver, comer]; the last row is what each comer costs by itself
    planes: Array  # [bit, word]: a counter for each form of a tile, then the carry and the overflow
    tight: Array  # [2, form]: the earlier forms near the overlap limit, and what each shares
    saved: Array  # [2, member]


@_inner
def _below(random: Array, count: int) -> int:
    random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((random[0] >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))  # type: ignore[return-value]


@_inner
def _miss(total: float, low: float, high: float) -> float:
    return max(total - high, low - total, 0.0)


@_inner
def _move(rows: Rows, stock: Stock, hand: Hand, unit: int, way: int) -> None:
    for k in range(rows.start[unit], rows.start[unit + 1]):
        hand.total[rows.row[k]] += way * rows.value[k]
    held = hand.state[_HELD]
    if way > 0:
        hand.member[held], hand.place[unit] = unit, held
    else:
        last = hand.member[held - 1]
        hand.member[hand.place[unit]], hand.place[last] = last, hand.place[unit]
        hand.place[unit] = -1
    hand.state[_HELD] += way
    hand.state[_LENGTH] += way * stock.size[unit]


@compiled(_STRICT, no_cpython_wrapper=True, forceinline=True)
def _free(stock: Stock, made: Made, hand: Hand, unit: int) -> bool:
    uses, allowed = made.uses[unit], stock.pace[unit] * hand.state[FORMS] + stock.phase[unit] + hand.state[SLACK]
    return bool((hand.place[unit] < 0) & (uses < stock.max_uses[unit]) & (uses <= max(allowed, 0.0)))


@_inner
def _fill(rows: Rows, stock: Stock, sets: Sets | None, made: Made, hand: Hand) -> None:
    """Draw units until the form is about as long as it should be. A stimulus brings some of its items."""
    for _ in range(8 * (stock.length - hand.state[_LENGTH]) + 20):
        room, unit = stock.length - hand.state[_LENGTH], stock.deck[_below(hand.random, len(stock.deck))]
        if room <= 0:
            return
        if sets is not None:  # noqa: SIM102 (the branch must be one that numba can leave out)
            if stock.size[unit] > room or sets.take[unit] >= 2 * room:
                continue
        if _free(stock, made, hand, unit):
            _move(rows, stock, hand, unit, _IN)
            if sets is not None:
                first, children = sets.child_start[unit], sets.child_start[unit + 1] - sets.child_start[unit]
                chance = _below(hand.random, len(stock.deck)) / len(stock.deck)
                wanted = hand.state[_LENGTH] + int(sets.take[unit] + chance)
                for _ in range(6 * children):
                    child = sets.child[first + _below(hand.random, children)]
                    if hand.state[_LENGTH] < wanted and _free(stock, made, hand, child):
                        _move(rows, stock, hand, child, _IN)


@_inner
def _shared(stock: Stock, made: Made, hand: Hand) -> int:
    """List the earlier forms near the overlap limit, and return the items shared beyond it.

    Each form has a binary counter, spread over bit planes, which starts so that it overflows at `near`.
    """
    bits, found, excess = len(hand.planes) - 2, 0, 0
    carry, over = hand.planes[bits], hand.planes[bits + 1]
    for tile in range((hand.state[FORMS] + 64 * WORDS - 1) // (64 * WORDS)):
        for bit in range(bits + 2):
            for w in range(WORDS):
                hand.planes[bit, w] = -(((1 << bits) - stock.near) >> bit & 1)
        for m in range(hand.state[_HELD]):
            holders = made.holders[tile, hand.member[m]]
            for _ in range(stock.size[hand.member[m]]):
                for w in range(len(carry)):
                    carry[w] = holders[w]
                for bit in range(bits):
                    plane = hand.planes[bit]
                    for w in range(len(carry)):
                        plane[w], carry[w] = plane[w] ^ carry[w], plane[w] & carry[w]
                for w in range(len(carry)):
                    over[w] |= carry[w]
        for w in range(WORDS):
            word = over[w]
            while word:
                form, shared = 64 * (WORDS * tile + w) + int(np.log2(np.uint64(word & -word)) + 0.5), 0
                word &= word - 1
                for k in range(made.start[form], made.start[form + 1]):
                    shared += stock.size[made.unit[k]] * (hand.place[made.unit[k]] >= 0)
                hand.tight[0, found], hand.tight[1, found] = form, shared
                found, excess = found + 1, excess + max(shared - stock.overlap, 0)
    hand.state[_TIGHT] = found
    return excess


@_inner
def _penalty(rows: Rows, hand: Hand) -> float:
    penalty = 0.0
    for r in range(len(rows.low)):
        miss = _miss(hand.total[r], rows.low[r], rows.high[r])
        penalty += hand.weight[r] * miss * (miss > _EXCESS)
    return penalty


@_inner
def _sample(stock: Stock, sets: Sets | None, made: Made, hand: Hand) -> tuple[int, int]:
    """Choose the leavers and the comers, each after nothing, and return how many there are."""
    leavers, comers, held, settled = 1, 1, hand.state[_HELD], hand.state[STEPS] - _TENURE
    first = _below(hand.random, held)
    for m in range(min(held, 2 * LEAVERS)):
        unit = hand.member[(first + m) % held if held <= 2 * LEAVERS else _below(hand.random, held)]
        if leavers < LEAVERS and stock.size[unit] and not hand.slot[unit] and hand.moved[unit] < settled:
            hand.leaver[leavers], hand.slot[unit] = unit, leavers
            leavers += 1
    for k in range(2 * COMERS):
        unit = stock.deck[_below(hand.random, len(stock.deck))]
        if sets is not None:
            stimulus = sets.stimulus[hand.member[_below(hand.random, held)]] if held and k % 2 else -1
            if stimulus >= 0:
                first = sets.child_start[stimulus]
                unit = sets.child[first + _below(hand.random, sets.child_start[stimulus + 1] - first)]
        if (
            (stock.size[unit] > 0)
            & (hand.slot[unit] == 0)
            & (hand.moved[unit] < settled)
            & _free(stock, made, hand, unit)
        ):
            hand.comer[comers], hand.slot[unit] = unit, comers
            comers += 1
            if comers == COMERS:
                break
    return leavers, comers


@_inner
def _price_rows(rows: Rows, hand: Hand, leavers: int, comers: int) -> None:
    """What each swap adds to the weighted misses of the rows."""
    dense, alone, total, low, high = len(hand.block), hand.cost[LEAVERS], hand.total, rows.low, rows.high
    for c in range(comers):
        unit, cost = hand.comer[c], 0.0
        for r in range(dense):
            hand.block[r, c] = rows.dense[unit, r]
        for k in range(rows.start[unit + 1] - 1, rows.start[unit] - 1, -1):
            r = rows.row[k]
            if r < dense:
                break
            cost += hand.weight[r] * (
                _miss(total[r] + rows.value[k], low[r], high[r]) - _miss(total[r], low[r], high[r])
            )
        alone[c] = cost
    for o in range(leavers):
        unit, costs, own = hand.leaver[o], hand.cost[o], 0.0
        for c in range(comers):
            costs[c] = alone[c]
        for k in range(rows.start[unit], rows.start[unit + 1]):
            r = rows.row[k]
            if r >= dense:
                left = total[r] - rows.value[k]
                change = _miss(left, low[r], high[r]) - _miss(total[r], low[r], high[r])
                own += hand.weight[r] * change
                for j in range(rows.row_start[r], rows.row_start[r + 1]):
                    if hand.slot[rows.unit[j]] and hand.place[rows.unit[j]] < 0:  # a comer in the same row
                        value = rows.by_row[j]
                        both = _miss(left + value, low[r], high[r]) - _miss(total[r] + value, low[r], high[r])
                        costs[hand.slot[rows.unit[j]]] += hand.weight[r] * (both - change)
        for r in range(dense):
            left, values, weight = total[r] - rows.dense[unit, r], hand.block[r], np.float32(hand.weight[r])
            least, most, zero = np.float32(low[r] - left), np.float32(high[r] - left), np.float32(0)
            own -= hand.weight[r] * _miss(total[r], low[r], high[r])
            for c in range(len(costs)):
                costs[c] += weight * max(values[c] - most, least - values[c], zero)
        for c in range(len(costs)):
            costs[c] += np.float32(own)


@_inner
def _price_overlap(stock: Stock, made: Made, hand: Hand, leavers: int) -> None:
    """And to the items shared beyond the limit."""
    alone, weight, comers, going = hand.cost[LEAVERS], hand.weight[-1], hand.saved[0], hand.saved[1]
    for c in range(len(alone)):
        alone[c] = 0
    for t in range(hand.state[_TIGHT]):
        form, over, ins, outs = hand.tight[0, t], hand.tight[1, t] - stock.overlap, 0, 0
        for k in range(made.start[form], made.start[form + 1]):
            unit = made.unit[k]
            comers[ins], going[outs] = unit, unit
            ins += (hand.slot[unit] > 0) & (hand.place[unit] < 0)
            outs += (hand.slot[unit] > 0) & (hand.place[unit] >= 0)
        for j in range(ins):
            alone[hand.slot[comers[j]]] += weight * (max(over + stock.size[comers[j]], 0) - max(over, 0))
        for k in range(outs):
            left, costs = over - stock.size[going[k]], hand.cost[hand.slot[going[k]]]
            change = max(left, 0) - max(over, 0)
            for c in range(len(costs) if change else 0):
                costs[c] += np.float32(weight * change)
            for j in range(ins):
                size = stock.size[comers[j]]
                costs[hand.slot[comers[j]]] += weight * (max(left + size, 0) - max(over + size, 0) - change)
    for o in range(leavers):
        costs = hand.cost[o]
        for c in range(len(costs)):
            costs[c] += alone[c]


@_inner
def _swap(rows: Rows, stock: Stock, hand: Hand, leavers: int, comers: int) -> bool:
    """Make the best swap, even if it does harm, and say whether it did good."""
    best, leaver, comer = np.float32(1e30), 0, 0
    hand.cost[0, 0] = best
    for o in range(leavers):
        costs = hand.cost[o]
        better = False
        for c in range(comers):  # in SIMD, unlike the loop that it mostly spares
            better |= costs[c] < best
        for c in range(comers * better):
            if costs[c] < best:
                best, leaver, comer = costs[c], o, c
        hand.slot[hand.leaver[o]] = 0
    for c in range(comers):
        hand.slot[hand.comer[c]] = 0
    if leaver:
        _move(rows, stock, hand, hand.leaver[leaver], _OUT)
    if comer:
        _move(rows, stock, hand, hand.comer[comer], _IN)
    hand.moved[hand.leaver[leaver]] = hand.moved[hand.comer[comer]] = hand.state[STEPS]
    return bool(best < -1e-5)


@_inner
def _become(rows: Rows, stock: Stock, hand: Hand, units: Array, held: int) -> None:
    while hand.state[_HELD]:
        _move(rows, stock, hand, hand.member[0], _OUT)
    for r in range(len(hand.total)):
        hand.total[r] = 0  # so that rounding errors do not gather
    for m in range(held):
        _move(rows, stock, hand, units[m], _IN)


@_inner
def _exchange(rows: Rows, stock: Stock, sets: Sets, made: Made, hand: Hand, watching: bool) -> None:
    """Sets differ in size, so no swap can trade them. Drop one or two and draw again, a few times, for the best."""
    before, kept, held, count, best = hand.saved[0], hand.saved[1], hand.state[_HELD], hand.state[_HELD], 1e300
    for m in range(held):
        before[m] = hand.member[m]
    for _ in range(_EXCHANGES):
        for _ in range(min(1 + _below(hand.random, _IN + _IN), hand.state[_HELD] // 2 + 1)):
            if hand.state[_HELD]:
                unit = hand.member[_below(hand.random, hand.state[_HELD])]
                unit = unit if sets.stimulus[unit] < 0 else sets.stimulus[unit]
                for m in range(hand.state[_HELD] - 1, -1, -1):
                    if hand.member[m] == unit or sets.stimulus[hand.member[m]] == unit:
                        _move(rows, stock, hand, hand.member[m], _OUT)
        _fill(rows, stock, sets, made, hand)
        penalty = _penalty(rows, hand)
        if penalty < best and watching:
            penalty += hand.weight[-1] * _shared(stock, made, hand)
        if penalty < best:
            best, count = penalty, hand.state[_HELD]
            for m in range(count):
                kept[m] = hand.member[m]
        _become(rows, stock, hand, before, held)
    _become(rows, stock, hand, kept, count)


@compiled(_STRICT, nogil=True, cache=True)
def make(rows: Rows, stock: Stock, sets: Sets | None, made: Made, hand: Hand, forms: int, steps: int) -> None:
    """Make attempts until there are this many forms, or this many steps have been taken in all."""
    state = hand.state
    while state[FORMS] < forms and state[STEPS] < steps:
        _become(rows, stock, hand, hand.member, _IN + _OUT)
        _fill(rows, stock, sets, made, hand)
        for r in range(len(hand.weight)):
            hand.weight[r] = rows.scale[r]
        # Overlap is dear to count and often no trouble, so it is watched only once the rows have been met.
        watching, state[_TIGHT], stuck = state[FORMS] < 0, 0, 0
        state[STEPS] += _TENURE
        # Most draws are mended at once, and the others are best thrown back, unless that has already been tried.
        for _ in range(min(stock.length + state[IDLE], 300 + 8 * stock.length)):
            state[STEPS], state[IDLE] = state[STEPS] + 1, state[IDLE] + 1
            valid = _penalty(rows, hand) == 0
            watching |= valid
            state[BLOCKED] = 0 if watching else state[BLOCKED] + 1
            excess = _shared(stock, made, hand) if watching else 0
            if valid and not excess:
                form, state[IDLE] = state[FORMS], 0
                for m in range(state[_HELD]):
                    unit = made.unit[made.start[form] + m] = hand.member[m]
                    made.uses[unit] += 1
                    made.holders[form // (64 * WORDS), unit, form // 64 % WORDS] |= 1 << form % 64
                made.start[form + 1], state[FORMS] = made.start[form] + state[_HELD], form + 1
                break
            leavers, comers = _sample(stock, sets, made, hand)
            _price_rows(rows, hand, leavers, comers)
            if state[_TIGHT]:
                _price_overlap(stock, made, hand, leavers)
            if not _swap(rows, stock, hand, leavers, comers):
                for r in range(len(rows.low)):
                    hand.weight[r] += (
                        _RAISE * rows.scale[r] * (_miss(hand.total[r], rows.low[r], rows.high[r]) > _EXCESS)
                    )
                hand.weight[-1] += _RAISE * rows.scale[-1] * (excess > 0)
                if sets is not None:
                    stuck += 1
                    if stuck % 8 == 0:
                        _exchange(rows, stock, sets, made, hand, watching)
