"""Marginal maximum likelihood in one dimension (Bock and Aitkin, 1981), with errors from the observed information."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from equating.base import Floats, Ints, Mask
from equating.calibration.ascent import assembled
from equating.calibration.fit import Fit, Uncertainty, block_inverse, displacement, inverse, settled
from equating.calibration.layout import Layout
from equating.calibration.marginal import Curves, Expected, Marginal
from equating.calibration.settings import Estimation
from equating.models import SLOPE, STEPS
from equating.responses import Patterns, Responses

_MOST_PARAMETERS, _MOST_WORK = 4000, 2e11  # for the whole information matrix


def mml(responses: Responses, layout: Layout, group: Ints, with_prior: Mask, estimation: Estimation) -> Fit:
    model = Unidimensional(responses, layout, group, with_prior, estimation)
    curves, expected, ascent = model.maximise(layout, estimation)
    layout = curves.layout
    node, item = np.nonzero((expected.counts.sum(axis=0) > 1e-9) & layout.fixed)
    weight, logit = expected.counts[:, node, item].sum(axis=0), curves.logit[:, None, node, item]
    return Fit(
        layout,
        expected.log_likelihood,
        ascent.iterations,
        *settled(layout, ascent, estimation.tolerance),
        displacement(layout.items, item, weight, logit, responses.counts),
        lambda: model.uncertainty(curves, expected),
        curves.axes[0],
    )


class Unidimensional(Marginal):
    def __init__(self, responses: Responses, layout: Layout, group: Ints, with_prior: Mask, estimation: Estimation):
        super().__init__(responses, estimation.priors, with_prior)
        plain = (layout.values[:, SLOPE] == 1) & (layout.guessing == 0) & ~layout.shape.graded
        self.patterns = Patterns(responses, layout.width, group, bool(plain.all() and SLOPE not in layout.columns))

    def expect(self, curves: Curves, by_variance: bool = False) -> Expected:
        """`by_variance` weights each person by the variance of their posterior."""
        patterns, theta = self.patterns, curves.axes[0]
        by_term, total = np.zeros((patterns.terms, len(theta))), 0.0
        for block, posterior, marginal in patterns.posteriors(self._table(curves)):
            weight = patterns.weight[block.rows]
            total += float(weight @ marginal)
            if by_variance or patterns.by_raw_score:
                posterior *= (weight * (posterior @ theta**2 - (posterior @ theta) ** 2 if by_variance else 1))[:, None]
            by_term[block.terms] += (posterior.T @ block.matrix.astype(posterior.dtype, copy=False)).T
        if patterns.by_raw_score:
            counts = self.responses.counts[1:]
            total += (counts * np.nan_to_num(curves.layout.intercepts, neginf=0).cumsum(axis=1).T[: len(counts)]).sum()
        return Expected(float(total), *patterns.counts(by_term))

    def _table(self, curves: Curves) -> Floats:
        log_p = np.log(curves.p[:1] if self.patterns.by_raw_score else curves.p)
        return self.patterns.table(log_p, curves.density[0], curves.axes[0]).astype(curves.dtype)

    def uncertainty(self, curves: Curves, expected: Expected) -> Uncertainty:
        """Louis (1982): the information of the complete data, less what is lost by not knowing theta."""
        layout, patterns = curves.layout, self.patterns
        by_item, by_group = self._complete(curves, expected)
        widths = [len(self._items(block.rows)) * len(layout.columns) for block in patterns.blocks]
        work = sum(len(block.rows) * width**2 for block, width in zip(patterns.blocks, widths, strict=True))
        if layout.size <= _MOST_PARAMETERS and work <= _MOST_WORK:
            complete = assembled(
                layout.size, (layout.index[:, layout.columns], by_item), (layout.moment_index, by_group)
            )
            return Uncertainty.of(layout, inverse(complete.toarray() - self._lost(curves)), "observed information")
        change = np.gradient(curves.scores, curves.axes[0], axis=2)
        by_item -= np.einsum("akqi,bkqi->iab", change * self.expect(curves, by_variance=True).counts, change)
        blocks = np.zeros((*layout.index.shape, layout.index.shape[1]))
        blocks[:, layout.columns[:, None], layout.columns] = by_item
        # A slope that many items share is known far better than any one of them could tell.
        blocks = block_inverse(blocks, layout.unshared)
        # The origin and the unit are those of a sample, and their error is in every item.
        moved = np.zeros((2, *layout.index.shape))
        moved[0, :, STEPS], moved[1, :, SLOPE] = layout.slopes * np.isfinite(layout.intercepts), layout.slopes[:, 0]
        variance = (layout.moment_index[0] < 0) / by_group[0].diagonal()
        errors = layout.item_errors(blocks + np.einsum("m,mia,mib->iab", variance, moved, moved))
        return Uncertainty(errors, "observed information, item by item")

    def _complete(self, curves: Curves, expected: Expected, step: float = 1e-5) -> tuple[Floats, Floats]:
        """By central differences of the gradient, with the counts held."""
        layout = curves.layout

        def fall(down: Layout, up: Layout, part: int) -> Floats:
            before, after = (self.gradients(Curves(moved, curves.axes), expected)[part] for moved in (down, up))
            return (before - after + (self.prior(down)[1] - self.prior(up)[1] if part == 0 else 0)) / (2 * step)

        items = [fall(layout.nudged(k, -step), layout.nudged(k, step), 0) for k in layout.columns.tolist()]
        moved = [[replace(layout, moments=layout.moments + by * unit) for by in (-step, step)] for unit in np.eye(2)]
        by_item = np.stack(items, axis=1) if items else np.zeros((len(layout.values), 0, 0))
        return by_item, np.stack([fall(down, up, 1) for down, up in moved], axis=1)

    def _lost(self, curves: Curves) -> Floats:
        """The sum of each person's posterior covariance of their gradient.

        A gradient is smooth in theta, so its covariance is that of its first few terms in polynomials that are
        orthogonal under the posterior. Short forms have wide posteriors, and need more terms.
        """
        layout, patterns, theta = curves.layout, self.patterns, curves.axes[0]
        lost = np.zeros((layout.size + 1, layout.size + 1))
        for block, posterior, _ in patterns.posteriors(self._table(curves)):
            items, group = self._items(block.rows), patterns.group[block.rows]
            given = self.responses.take(patterns.persons[block.rows])
            category = np.full((len(given), len(items)), -1, dtype=np.int8)
            # Under Rasch a person's own scores add only a constant to the gradient.
            category[given.person, np.searchsorted(items, given.item)] = given.score * (not patterns.by_raw_score)
            # On a mixed form, most items lack most of the parameters and categories.
            places = layout.index[items][:, layout.columns].T
            column, item = np.nonzero(places >= 0)
            scores, by_moment = curves.scores[column, :, :, items[item]], curves.density[1][group]
            index = np.append(places[column, item], layout.moment_index[np.unique(group)])
            member, own = group[:, None, None] == np.unique(group)[:, None], np.zeros((len(index),) * 2)
            chosen = []
            for k in range(category.max() + 1):
                took = np.equal(category.T, k)
                having = np.flatnonzero(np.asarray(took.any(axis=1))[item])
                chosen.append((having, scores[having, k], took[item[having]]))
            for term in _polynomials(posterior, theta, 3 if np.median(given.lengths) > 40 else 6):
                term = term * np.sqrt(patterns.weight[block.rows, None])
                gradient = np.zeros((len(index), len(term)))
                for having, by_node, took in chosen:
                    gradient[having] += (by_node @ term.T) * took
                gradient[len(scores) :] = (member * (term[:, None] @ by_moment)).reshape(len(term), -1).T
                own += gradient @ gradient.T
            np.add.at(lost.ravel(), ((index % len(lost))[:, None] * len(lost) + index % len(lost)).ravel(), own.ravel())
        return lost[:-1, :-1]

    def _items(self, rows: Ints) -> Ints:
        return np.unique(self.responses.design[np.unique(self.patterns.booklet[rows])].indices)


def _polynomials(posterior: Floats, theta: Floats, count: int) -> Iterator[Floats]:
    """Each row's posterior times its orthonormal polynomials of degree 1 and up, by Stieltjes' recurrence."""
    before, now, norm = np.zeros(posterior.shape), np.ones(posterior.shape), np.zeros((len(posterior), 1))
    for _ in range(count):
        after = (theta - ((posterior * now**2) @ theta)[:, None]) * now - norm * before
        norm = np.sqrt((posterior * after**2).sum(axis=1, keepdims=True)).clip(1e-8)
        before, now = now, after / norm
        yield posterior * now
