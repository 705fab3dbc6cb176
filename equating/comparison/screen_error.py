"""The error that screening adds to a link, which the delta method, taking the kept anchors as given, leaves out.

In small samples the screen drops sound anchors by chance, and most on the side away from the link's own error.
"""

from dataclasses import replace

import numpy as np

from equating.base import Floats, Mask
from equating.comparison.crossing import Crossing, Method
from equating.linking import Anchors
from equating.models import Items

_DRAWS = 1_000


def with_screen_error(crossing: Crossing, base: Items, size: float) -> Crossing:
    """The same, with that error in the SE of each linked method. `base` is the base form as it was calibrated."""
    if not (crossing.screened and crossing.common.errors_known):
        return crossing
    level, slope = _added_variances(crossing.common, size)
    theta = base.difficulty.mean() + np.linspace(-10, 10, 401)
    expected, centre = base.curves(theta).expected, crossing.common.items[1].difficulty.mean()
    rise = np.gradient(expected, theta)

    def widened(method: Method) -> Method:
        # Only mean/sigma takes its slope from the difficulties that were screened.
        moved = level + slope * (theta - centre) ** 2 * (method.linking == "mean-sigma")
        return method._replace(se=np.sqrt(method.se**2 + np.interp(method.equivalent, expected, rise**2 * moved)))

    return replace(crossing, methods=[widened(own) if own.link else own for own in crossing.methods])


def _added_variances(common: Anchors, size: float) -> Floats:
    """Of the link's level and of its slope about the anchors' mean difficulty, on the base form's scale.

    Calibrations without drift are drawn from the errors and screened. From the variance of their links is taken
    what it would be if the same anchors had been chosen blindly.
    """
    random, (new, base) = np.random.default_rng(0), common.items
    drawn = []
    for form, rows, items in ((common.new, common.in_new, new), (common.base, common.in_base, base)):
        assert form.errors
        errors = form.errors[rows]
        each = [errors.draw(items, random) for _ in range(_DRAWS)]
        drawn.append((np.array([own.slope for own in each]), np.array([own.difficulty for own in each])))
    (a_new, b_new), (a_base, b_base) = drawn
    # Each side keeps its own errors, about true values that agree.
    A = 1.0 if common.share_a_unit else new.slope.mean() / base.slope.mean()
    a_new, b_new = a_new / new.slope * base.slope, A * (b_new - new.difficulty) + base.difficulty

    def displaced(kept: Mask) -> tuple[Floats, Floats]:
        """After a mean/mean link of these anchors; and that link's level and mean/sigma's slope."""
        ratio = 1.0 if common.share_a_unit else (_mean(a_new, kept) / _mean(a_base, kept))
        from_new, from_base = b_new - _mean(b_new, kept), b_base - _mean(b_base, kept)
        level = _mean(b_base, kept) + ratio * (b_new.mean(axis=1, keepdims=True) - _mean(b_new, kept))
        slope = np.log(_mean(from_base**2, kept) / _mean(from_new**2, kept)) / 2
        return abs(ratio * from_new - from_base) * kept, np.hstack([level, slope])

    kept = np.ones(b_new.shape, dtype=bool)
    while True:
        displacement, screened = displaced(kept)
        drops = np.flatnonzero((displacement.max(axis=1) > size) & (kept.sum(axis=1) > 3))
        if not len(drops):
            break
        kept[drops, displacement[drops].argmax(axis=1)] = False
    blind = displaced(np.roll(kept, 1, axis=0))[1]
    return np.asarray((screened.var(axis=0) - blind.var(axis=0)).clip(0))


def _mean(values: Floats, kept: Mask) -> Floats:
    return np.asarray((values * kept).sum(axis=1, keepdims=True) / kept.sum(axis=1, keepdims=True))
