"""The Lord-Wingersky recursion, with its derivatives.

The items are joined in halves, so that each item's rest-score distribution follows in as few steps. Only sums of
products are taken, so tail probabilities keep their digits.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from equating.base import Floats
from equating.models import Items

_LONG = 64  # scores, beyond which a convolution for each node beats one sum over all nodes


class ScoreDistribution:
    """The raw score's distribution over weighted nodes."""

    def __init__(self, items: Items, theta: Floats, weight: Floats) -> None:
        self._items, self._theta, self._weight = items, theta, weight
        self._shapes = list(zip(items.top_category.tolist(), items.weight.tolist(), strict=True))
        p, self._gradient = items.category_curves(theta)
        singles = [np.zeros((top * points + 1, len(theta))) for top, points in self._shapes]
        for i, (top, points) in enumerate(self._shapes):
            singles[i][::points] = p[: top + 1, :, i]
        self._whole = _Part(singles)
        self.marginal: Floats = self._whole.distribution @ weight

    def derivatives(self, moves: Floats) -> tuple[Floats, Floats]:
        """By the parameters, indexed [score, item, parameter], and by whatever moves the nodes.

        `moves` holds each node's weight times its derivative, indexed [node, constant].
        """
        by_parameter = self._items.derivatives(self._theta) * self._weight[:, None, None]
        changes = np.concatenate([by_parameter, self._gradient[..., None] * moves[:, None]], axis=-1)
        changes = np.ascontiguousarray(changes.transpose(2, 0, 1, 3))
        result = np.zeros((len(self._shapes), len(self.marginal), changes.shape[-1]))
        # The distribution is linear in each item's probabilities.
        for i, rest in enumerate(self._whole.without_each(np.ones((1, len(self._theta))))):
            top, points = self._shapes[i]
            for category, change in enumerate(rest @ changes[i, : top + 1]):
                result[i, category * points : category * points + len(rest)] += change
        width = by_parameter.shape[-1]
        return result[:, :, :width].swapaxes(0, 1), result[:, :, width:].sum(axis=0)


class _Part:
    """Some consecutive items. Distributions are indexed [score, node]."""

    def __init__(self, singles: Sequence[Floats]) -> None:
        half = len(singles) // 2
        self._halves = [_Part(singles[:half]), _Part(singles[half:])] if half else []
        self.distribution: Floats = _sum_of(*(part.distribution for part in self._halves)) if half else singles[0]

    def without_each(self, outside: Floats) -> Iterator[Floats]:
        """The whole form's distribution without each of these items, given that without them all."""
        if not self._halves:
            yield outside
        for own, other in zip(self._halves, self._halves[::-1], strict=True):
            yield from own.without_each(_sum_of(outside, other.distribution))


def _sum_of(*two: Floats) -> Floats:
    """The distribution of the sum of two scores, which are independent at each node."""
    short, long = sorted(two, key=len)
    if len(short) > _LONG:
        by_node = map(np.convolve, np.ascontiguousarray(long.T), np.ascontiguousarray(short.T))
        return np.ascontiguousarray(np.transpose(list(by_node)))
    margin = len(short) - 1
    padded = np.zeros((len(long) + 2 * margin, long.shape[1]))
    padded[margin : margin + len(long)] = long
    # A view, as sliding_window_view would give; its checks would cost as much as the shorter sums.
    shape, strides = (len(long) + margin, *short.shape), (padded.strides[0], *padded.strides)
    windows: Floats = np.ndarray(shape, buffer=padded, strides=strides)
    return np.asarray(np.einsum("skn,kn->sn", windows, short[::-1]))
