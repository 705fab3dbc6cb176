"""How dependable a form's classifications are."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from equating.distributions import Population, Quadrature, score_distribution, smallest_sem
from equating.models import Items


@dataclass(frozen=True)
class Decisions:
    consistency: float  # two sittings give the same level
    accuracy: float  # one sitting gives the true level
    pass_rates: tuple[float, ...]  # the share at or above each cut


def lee(items: Items, cuts: Sequence[float], raw_cuts: Sequence[int], population: Population | Quadrature) -> Decisions:
    """Lee's (2010) indices, for rising theta cuts and the raw cuts that apply them."""
    theta, weight = _nodes(items, cuts, population) if isinstance(population, Population) else population
    at_or_above = score_distribution(items, theta)[::-1].cumsum(axis=0)[::-1][[0, *raw_cuts]]
    in_level = -np.diff(at_or_above, axis=0, append=0)
    true_level = np.searchsorted(cuts, theta, side="right")
    return Decisions(
        consistency=float((in_level**2).sum(axis=0) @ weight),
        accuracy=float(in_level[true_level, np.arange(len(theta))] @ weight),
        pass_rates=tuple((at_or_above[1:] @ weight).tolist()),
    )


def _nodes(items: Items, cuts: Sequence[float], population: Population) -> Quadrature:
    """Gauss-Legendre nodes between the cuts: accuracy jumps at each, and the nodes crowd there."""
    low, high = population.mean - 6 * population.sd, population.mean + 6 * population.sd
    detail = min(smallest_sem(items, low, high), population.sd)
    theta, width = [], []
    for start, end in pairwise([low, *(cut for cut in cuts if low < cut < high), high]):
        nodes, weights = np.polynomial.legendre.leggauss(16 + int(3 * ((end - start) / detail) ** 0.5))
        theta.append(start + (nodes + 1) * (end - start) / 2)
        width.append(weights * (end - start))
    return population.quadrature(np.concatenate(theta), np.concatenate(width))
