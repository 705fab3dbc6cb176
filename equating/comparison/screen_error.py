"""The error that screening adds to a link, which the delta method, taking the kept anchors as given, leaves out.

In small samples the screen drops sound anchors by chance, and most on the side away from the link's own error. So
calibrations without drift are drawn and screened, and their links are set against those of anchors chosen blindly.
"""

from dataclasses import replace

import numpy as np

from equating.base import Floats, Mask
from equating.comparison.crossing import Crossing, Method
from equating.distributions import Population
from equating.linking import Anchors, Form
from equating.linking.forms import FEWEST_ANCHORS
from equating.models import Items

_DRAWS = 1_000


def with_screen_error(crossing: Crossing, base: Items, size: float) -> Crossing:
    """The same, with that error in the SE of each linked method. `base` is the base form as it was calibrated."""
    if not (crossing.screened and crossing.common.errors_known):
        return crossing
    draws = _Draws(crossing.common)
    kept = draws.screened(size)
    theta = base.difficulty.mean() + np.linspace(-10, 10, 201)
    expected, rise, _ = base.curves(theta)

    def variance(linking: str, kept: Mask) -> Floats:
        A, B = draws.link(linking, kept)
        return np.asarray((rise * (A * theta + B)).var(axis=0))

    def widened(method: Method) -> Method:
        added = variance(method.linking, kept) - variance(method.linking, np.roll(kept, 1, axis=0))
        # The screen can steady a slope too, but a simulated gain is not trusted.
        return method._replace(se=np.sqrt(method.se**2 + np.interp(method.equivalent, expected, added.clip(0))))

    return replace(crossing, methods=[widened(own) if own.link else own for own in crossing.methods])


class _Draws:
    """Two sets of estimates of the same anchors, each with its own form's errors. Indexed [draw, anchor]."""

    def __init__(self, common: Anchors) -> None:
        random, (new, self.true), self.held = np.random.default_rng(0), common.items, common.share_a_unit

        def drawn(form: Form, items: Items) -> tuple[Floats, Floats]:
            assert form.errors
            errors = form.errors[np.array([form.rows[item] for item in common.ids])]
            each = [errors.draw(items, random) for _ in range(_DRAWS)]
            unit = 1.0 if self.held else items.slope.mean() / self.true.slope.mean()
            moved = np.array([own.difficulty for own in each]) - items.difficulty
            return np.array(
                [own.slope for own in each]
            ) / items.slope * self.true.slope, self.true.difficulty + unit * moved

        self.a_new, self.b_new = drawn(common.new, new)
        self.a_base, self.b_base = drawn(common.base, self.true)

    def screened(self, size: float) -> Mask:
        kept = np.ones(self.b_new.shape, dtype=bool)
        while True:
            A, B = self.link("mean-mean", kept)
            displacement = abs(A * self.b_new + B - self.b_base) * kept
            drops = np.flatnonzero((displacement.max(axis=1) > size) & (kept.sum(axis=1) > FEWEST_ANCHORS))
            if not len(drops):
                return kept
            kept[drops, displacement[drops].argmax(axis=1)] = False

    def link(self, linking: str, kept: Mask) -> tuple[Floats, Floats]:
        """A and B, indexed [draw, 1]."""

        def mean(values: Floats) -> Floats:
            return np.asarray((values * kept).sum(axis=1, keepdims=True) / kept.sum(axis=1, keepdims=True))

        if linking == "stocking-lord":
            return self._by_curves(kept)
        new, base = mean(self.b_new), mean(self.b_base)
        if linking == "mean-sigma":
            A = np.sqrt(mean((self.b_base - base) ** 2) / mean((self.b_new - new) ** 2))
        else:
            A = np.ones_like(new) if self.held else mean(self.a_new) / mean(self.a_base)
        return A, base - A * new

    def _by_curves(self, kept: Mask) -> tuple[Floats, Floats]:
        """To first order: the line that best accounts for the gap between the two curves."""
        theta, weight = Population().gauss_hermite()
        rise, stretch = self.true.item_curves(theta).gradient, np.log(self.a_new / self.a_base)
        gap = (kept * (self.b_base - self.b_new - stretch * self.true.difficulty)) @ rise.T
        gap += theta * ((kept * stretch) @ rise.T)
        by_constant = (kept @ rise.T)[:, None] * [theta, np.ones_like(theta)]
        found = np.linalg.solve((by_constant * weight) @ by_constant.mT, (by_constant * weight) @ gap[..., None])
        return 1 + found[:, 0], found[:, 1]
