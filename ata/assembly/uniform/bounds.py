"""What the average form proves: how many forms there can be, and how evenly they can use the items."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack, vstack

from ata.assembly.uniform.shape import MOST_FORMS, Shape
from ata.solvers import Milp, Stop
from ata.solvers.lp import relax
from equating.base import TOLERANCE, Floats, Ints, Mask

_MARGIN = 1 + 1e-6  # for rounding in the sums, before a bound is cut to a whole number
_STIMULUS = 0.1  # stands for the size of a stimulus, which is 0, so that the dual is smooth


class Bound(NamedTuple):
    forms: int
    proof: str


def most_forms(shape: Shape, stop: Stop) -> Bound:
    """The least of three bounds."""
    (fewest, most), size, overlap = shape.length, shape.units.size, shape.overlap
    bounds = [Bound(_johnson(int(size @ (shape.max_uses > 0)), fewest, overlap), "Johnson's bound")]
    if exposure_floor(shape, stop) > _MARGIN:
        return Bound(0, "linear programming")
    # Fewer than MOST_FORMS is proved, since no unit could then have run out of that many uses.
    if (forms := _supported(shape, shape.max_uses, stop) * _MARGIN) < MOST_FORMS:
        bounds.append(Bound(int(forms), "linear programming"))
    # N forms of average x share N (N Σ size x² − length) / 2 items in all, and may share overlap × N (N − 1) / 2.
    if overlap and (chance := evenest(shape, 1.0)[1] / _MARGIN) > overlap:
        bounds.append(Bound(int((most - overlap) / (chance - overlap) * _MARGIN), "the mean overlap"))
    return min(bounds, key=lambda bound: bound.forms)


def exposure_floor(shape: Shape, stop: Stop, exempt: Mask | bool = False) -> float:
    """Some item that is not exempt is on this share of the forms or more, however many. Above 1, there is no form."""
    stimuli = shape.units.stimulus
    uses = np.where(exempt, len(stimuli), np.ones_like(stimuli))
    np.add.at(uses, stimuli[stimuli >= 0], uses[stimuli >= 0])
    return 1 / max(_supported(shape, uses * (shape.max_uses > 0), stop), 0.5)


def evenest(shape: Shape, highest: Floats | float) -> tuple[Floats, float]:
    """Nearly the average form with the least Σ size x², which is what two forms share by chance, and no item's
    exposure above `highest`. With it comes a proved lower bound on that sum, from the dual."""
    size, (matrix, limit) = shape.units.size, _one_sided(shape)
    top, scale = (
        np.where(size > 0, np.minimum(highest, 1), 1) * (shape.max_uses > 0),
        (matrix * matrix).sum(axis=1) + 1e-9,
    )
    matrix, limit = csr_array(matrix * scale[:, None] ** -0.5), limit * scale**-0.5
    by_unit = csr_array(matrix.T)

    def best(duals: Floats, weight: Floats) -> tuple[Floats, float]:
        price = by_unit @ duals
        x = (-price / (2 * weight)).clip(0, top)
        return x, float(x @ (weight * x + price) - duals @ limit)

    def loss(duals: Floats) -> tuple[float, Floats]:
        x, value = best(duals, size.clip(_STIMULUS))
        return -value, limit - matrix @ x

    start, signs = np.zeros(len(limit)), [(0, None)] * len(limit)
    duals = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=signs, options={"maxiter": 300}).x
    return best(duals, size.clip(_STIMULUS))[0], best(duals, size.clip(1e-15))[1]


def _supported(shape: Shape, uses: Ints, stop: Stop) -> float:
    """A proved bound on the forms that these uses of each unit could fill, if items could be cut up."""
    matrix, limit = _one_sided(shape)
    upper = np.append(1.0 * uses, uses @ shape.units.size / shape.length[0])
    model = Milp.linear(
        csr_array(hstack([matrix, csr_array(-limit[:, None])])),
        (np.full(len(limit), -np.inf), np.zeros(len(limit))),
        (0 * upper, upper),
        1.0 * (np.arange(len(upper)) == len(uses)),
    )
    return max(min(relax(model, stop).bound, float(upper[-1])), 0)


def _one_sided(shape: Shape) -> tuple[csr_array, Floats]:
    """The rows as matrix @ x <= limit, as inclusive as the audit is."""
    limit = np.append(shape.high, -shape.low)
    stated = np.isfinite(limit)
    return csr_array(vstack([shape.matrix, -shape.matrix]))[stated], limit[stated] + TOLERANCE * (limit[stated] % 1 > 0)


def _johnson(items: int, length: int, overlap: int) -> int:
    """No overlap + 1 items are together on two forms (Johnson, 1962)."""
    forms = int(items >= length)
    for shared in reversed(range(overlap + 1)):
        forms = forms * (items - shared) // (length - shared)
    return forms
