"""Haebara and Stocking-Lord: least squares on the anchors' curves."""

import numpy as np

from equating.base import Floats
from equating.distributions import Quadrature
from equating.errors import InputError
from equating.linking.forms import Anchors
from equating.linking.newton import Trial, minimise
from equating.linking.settings import Linking, Nodes
from equating.models import Items

# Anchors whose expected share of the points has a smaller SD over the nodes cannot locate a scale.
_FLAT = 0.02


def at_nodes(anchors: Anchors, nodes: Nodes) -> tuple[Floats, Floats]:
    """The anchors' category probabilities in the new form and in the base. A flat curve is refused."""
    theta, size = nodes.quadrature().theta, len(anchors)
    both = Items.joined(anchors.items).probabilities(theta)
    result = both[:, :, :size], both[:, :, size:]
    for form, items, p in zip((anchors.new, anchors.base), anchors.items, result, strict=True):
        _require_curve(items, p, nodes, form.name)
    return result


def _require_curve(items: Items, p: Floats, nodes: Nodes, name: str) -> None:
    weight = nodes.quadrature().weight
    share = np.arange(len(p)) @ p.sum(axis=2) / items.top_category.sum()
    if (share - share @ weight) ** 2 @ weight < _FLAT**2:
        raise InputError(
            f"{name}: the anchors' curve is flat over the nodes ({nodes}), as their mean difficulty is "
            f"{items.difficulty.mean():.3g} and their mean slope {items.slope.mean():.3g}; for parameters on a "
            "reporting scale declare the metric, and otherwise move the nodes' population to the anchors"
        )


def scores(items: Items, linking: Linking) -> Floats:
    """The curves to be matched, as sums of each item's category probabilities, indexed [curve, category, item].

    Stocking-Lord's one curve is then summed over the items. Item weights play no part in a link.
    """
    categories = items.steps.shape[1] + 1
    if linking.method == "stocking-lord":
        return np.broadcast_to(np.arange(float(categories))[:, None], (1, categories, len(items)))
    counted = np.ones((categories, len(items)))
    counted[0] = (items.top_category > 1) | linking.all_categories
    return np.asarray((np.eye(categories)[:, :, None] * counted)[counted.any(axis=1)])


class CurveLoss:
    """Half the weighted sum of squared differences. `p` is what `at_nodes` gives."""

    def __init__(self, new: Items, base: Items, p: tuple[Floats, Floats], linking: Linking, free: bool) -> None:
        self._new, self._method = new, linking.method
        self._nodes: Quadrature = linking.nodes.quadrature()
        self._scores, self._free = scores(new, linking), np.array([free, True])
        # On each scale in use, one form's curves stay at the nodes and the other's move to meet them.
        sides = [(base, new, p[1]), (new, base, p[0])][: 1 + linking.symmetric]
        self._sides = [(still, moved, self._curves(target)) for still, moved, target in sides]

    def minimum(self, start: Floats, what: str) -> Floats:
        return minimise(self._trial, start, what)

    def derivatives(self, constants: Floats) -> tuple[Floats, Floats]:
        """Of the minimum by the new and by the base parameters, by the implicit function theorem.

        The loss has analytic first derivatives; differences in A and B alone give all the second ones needed.
        """
        step = 1e-5 * constants[0]
        of_still = [still.derivatives(self._nodes.theta) for still, _, _ in self._sides]
        changes = step * np.eye(2)[self._free]
        ends = [[self._gradient(constants + sign * change, of_still) for sign in (1, -1)] for change in changes]
        second = np.array([up - down for up, down in ends]) / (2 * step)
        result = np.zeros((2, second.shape[1] - 2))
        result[self._free] = -np.linalg.solve(second[:, :2][:, self._free], second[:, 2:])
        by_base, by_new = result.reshape(2, 2, len(self._new), -1).swapaxes(0, 1)
        return by_new, by_base

    def _curves(self, p: Floats) -> Floats:
        if self._method == "stocking-lord":
            return np.asarray(self._scores[:, :, 0] @ p.sum(axis=2))[..., None]
        return np.asarray(np.einsum("cki,kti->cti", self._scores, p))

    def _misses(self, constants: Floats) -> list[tuple[Floats, Floats, Floats]]:
        """On each scale: where the moved curves are read, by how much they miss, and that by A and B."""
        (A, B), nodes = constants, self._nodes.theta
        backward, ones = (nodes - B) / A, np.ones(len(nodes))
        places = [(backward, np.array([backward, ones]) / -A), (A * nodes + B, np.array([nodes, ones]))]
        result: list[tuple[Floats, Floats, Floats]] = []
        for (_, moved, target), (theta, by_constants) in zip(self._sides, places, strict=False):
            p, gradient = moved.category_curves(theta)
            result.append((theta, self._curves(p) - target, self._curves(gradient) * by_constants[:, None, :, None]))
        return result

    def _trial(self, constants: Floats) -> Trial | None:
        if constants[0] <= 0:
            return None
        root, misses = np.sqrt(self._nodes.weight)[:, None], self._misses(constants)
        residual = np.concatenate([(root * miss).ravel() for _, miss, _ in misses])
        jacobian = np.hstack([(root * slopes).reshape(2, -1) for _, _, slopes in misses])[self._free]
        normal, step = jacobian @ jacobian.T, np.zeros(2)
        if not np.linalg.det(normal) > 1e-12 * normal.diagonal().prod():
            return None
        step[self._free] = -np.linalg.solve(normal, jacobian @ residual)
        return Trial(float(residual @ residual) / 2, step)

    def _gradient(self, constants: Floats, of_still: list[Floats]) -> Floats:
        """By A and B, then the base parameters, then the new."""
        by_constants, by_items = np.zeros(2), np.zeros((2, *self._new.parameters.shape))
        for side, (theta, miss, slopes) in enumerate(self._misses(constants)):
            weighted = miss * self._nodes.weight[:, None]
            by_constants += (slopes * weighted).sum(axis=(1, 2, 3))
            by_probability = np.einsum("cti,cki->kti", weighted, self._scores)
            by_items[side] -= np.einsum("kti,ktip->ip", by_probability, of_still[side])
            by_items[1 - side] += np.einsum("kti,ktip->ip", by_probability, self._sides[side][1].derivatives(theta))
        return np.concatenate([by_constants, by_items.ravel()])
