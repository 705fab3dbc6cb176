"""The best combinations of passages, by depth-first search. A combination's score is the least of its cuts."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from ata.assembly.compiling import Array, entry
from equating.base import Floats, Ints

_LANES = 16  # cuts tested at once
_PARTS = 2
_NEVER = -1e30


class Listing(NamedTuple):
    combinations: Ints  # [combination, place]
    highest: float  # no combination scores more; inf if the work ran out
    work: int


def list_best(cuts: Floats, size: int, level: float, count: int, work: int, threads: Executor) -> Listing:
    """Up to `count` combinations that score above `level`. `cuts` is [cut, passage and then a constant]."""
    cuts = np.pad(cuts, ((0, -len(cuts) % _LANES), (0, 0)), mode="edge")
    order = np.argsort(-cuts[0, :-1], kind="stable")
    values = np.ascontiguousarray(cuts.T[order])
    rest = np.full((len(order) + 1, size + 1, len(cuts)), _NEVER)  # the most that some passages from here on can add
    rest[:, 0] = 0
    for p in reversed(range(len(order))):
        rest[p, 1:] = np.maximum(rest[p + 1, 1:], rest[p + 1, :-1] + values[p])

    def part(k: int) -> tuple[Ints, Floats, int]:
        found, scores = np.zeros((count // _PARTS, size), dtype=np.int64), np.full(count // _PARTS, float(level))
        sums, path = np.tile(cuts[:, -1], (size + 1, 1)), np.full(size + 1, -1)
        spent = _descend(values, rest, sums, path, found, scores, k, work // _PARTS)
        return order[found[scores > level]], scores, spent

    found, scores, spent = zip(*threads.map(part, range(_PARTS)), strict=True)
    return Listing(np.vstack(found), np.max(scores) if max(spent) < work // _PARTS else np.inf, sum(spent))


@entry
def _descend(
    values: Array, rest: Array, sums: Array, path: Array, found: Array, scores: Array, part: int, work: int
) -> int:
    (passages, cuts), size = values.shape, found.shape[1]
    depth = spent = worst = 0
    while depth >= 0 and spent < work:
        path[depth] += 1
        p, left, level = path[depth], size - depth - 1, scores[worst]
        spent += 1
        if p + left >= passages or sums[depth, 0] + rest[p, left + 1, 0] <= level:
            depth -= 1
            continue
        failed = int(depth == min(1, size - 1) and (p + path[0] * depth) % _PARTS != part)
        first = 0
        while first < cuts and not failed:
            for lane in range(_LANES):
                k = np.uint64(first + lane)
                failed += sums[depth, k] + values[p, k] + rest[p + 1, left, k] <= level
            first += _LANES
        spent += first // (4 * _LANES)
        if failed:
            continue
        score = np.inf
        for cut in range(cuts):
            sums[depth + 1, cut] = sums[depth, cut] + values[p, cut]
            score = min(score, sums[depth + 1, cut])
        if left:
            depth += 1
            path[depth] = p
            continue
        for place in range(size):
            found[worst, place] = path[place]
        scores[worst] = score
        for kept in range(len(scores)):
            worst = kept if scores[kept] < scores[worst] else worst
        spent += len(scores) // 16
    return spent
