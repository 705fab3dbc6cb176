from itertools import product

import numpy as np
import pandas as pd
import pytest

from equating import InputError, Metric, Population, items_from_columns, lee, score_distribution
from tests import oracle


def mixed(seed=0, repeat=1, **options):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame([oracle.random_item(random, model) for model in oracle.MODELS * repeat])
    return frame.to_dict("records"), items_from_columns(frame, frame["model"], D=1.7, **options)


@pytest.mark.parametrize("seed", range(5))
def test_curves_match_the_textbook_formulas(seed):
    rows, items = mixed(seed)
    for theta in (-2.5, 0.3, 1.7):
        curves = items.item_curves(theta)
        slopes = [(oracle.expected(row, theta + 1e-5) - oracle.expected(row, theta - 1e-5)) / 2e-5 for row in rows]
        assert curves.expected[0] == pytest.approx([oracle.expected(row, theta) for row in rows])
        assert curves.information[0] == pytest.approx([oracle.information(row, theta) for row in rows], abs=1e-7)
        assert curves.gradient[0] == pytest.approx(slopes, abs=1e-7)
        assert items.curves(theta).information == pytest.approx(curves.information.sum())


def test_lord_wingersky_matches_every_response_pattern():
    weights = [2, 1, 3, 1, 2, 1, 1, 4]
    rows, items = mixed(weight=weights)
    right = np.zeros(items.points.sum() + 1)
    for pattern in product(*(enumerate(oracle.probabilities(row, 0.4)) for row in rows)):
        scores, chances = zip(*pattern, strict=True)
        right[np.dot(scores, weights)] += np.prod(chances)
    assert score_distribution(items, 0.4)[:, 0] == pytest.approx(right, rel=1e-10)


def test_a_thousand_items_stay_finite_at_any_theta():
    _, items = mixed(repeat=125)
    theta = np.array([-500, -8, 0, 8, 500])
    curves, distribution = items.curves(theta), score_distribution(items, theta)
    assert np.isfinite(curves).all()
    assert distribution.sum(axis=0) == pytest.approx(1)
    assert np.arange(len(distribution)) @ distribution == pytest.approx(curves.expected)


def test_a_reporting_metric_gives_the_same_items():
    rows, items = mixed()
    frame = pd.DataFrame(rows)
    for name in frame.filter(regex=r"^gamma"):
        frame[name] += frame["alpha"] * 650 / 40
    frame[frame.filter(regex=r"^b").columns] = frame.filter(regex=r"^b") * 40 + 650
    frame[["a", "alpha"]] /= 40
    scaled = items_from_columns(frame, frame["model"], D=1.7, metric=Metric(slope=40, intercept=650))
    np.testing.assert_allclose(scaled.item_curves([-1, 1]), items.item_curves([-1, 1]))


@pytest.mark.parametrize(
    ("model", "columns", "D", "cause"),
    [
        ("2pl", {"a": 1, "b": 0}, None, "needs D"),
        ("1pl", {"b": 0}, None, "needs D"),
        ("2pl", {"a": 1, "b": 0, "D": 1}, 1.7, "D is 1 here but 1.7"),
        ("rasch", {"a": 1.2, "b": 0}, 1.7, "has slope 1"),
        ("2pl", {"b": 0}, 1, "needs its slope"),
        ("2pl", {"a": -1, "b": 0}, 1, "above 0"),
        ("2pl", {"a": 1, "b": 0, "c": 0.2}, 1, "only 3pl"),
        ("3pl", {"a": 1, "b": 0, "c": 1}, 1, "below 1"),
        ("3pl", {"a": 1, "b": 0}, 1, "column c"),
        ("rasch", {"b": np.nan}, None, "needs its difficulty"),
        ("rasch", {"b": 640}, None, "declare the metric"),
        ("rasch", {"b": 0, "b1": 1}, None, "has no steps"),
        ("pcm", {"b1": 0, "b3": 1}, None, "none left blank"),
        ("pcm", {"b": 0.8, "b1": -1, "b2": 1}, None, "absolute steps"),
        ("grm", {"a": 1, "b1": 1, "b2": 0}, 1, "must rise"),
        ("2ppc", {"gamma1": 0}, None, "alpha"),
        ("gpmc", {"b": 0}, 1, "did you mean 'gpcm'"),
    ],
)
def test_parameters_that_could_be_misread_are_refused(model, columns, D, cause):
    with pytest.raises(InputError, match=cause):
        items_from_columns({name: [value] for name, value in columns.items()}, model, D=D)


def test_lees_indices_match_a_simulation_of_two_sittings():
    _, items = mixed(repeat=3)
    random, cuts, raw_cuts = np.random.default_rng(0), [-0.4, 0.9], [16, 30]
    theta = random.normal(0.3, 1.1, 60_000)
    below = items.probabilities(theta).cumsum(axis=0)[:-1]
    first, second = (
        np.searchsorted(raw_cuts, (random.random(below.shape[1:]) > below).sum(axis=(0, 2)), side="right") for _ in "12"
    )
    found = lee(items, cuts, raw_cuts, Population(mean=0.3, sd=1.1))
    assert found.consistency == pytest.approx((first == second).mean(), abs=0.006)
    assert found.accuracy == pytest.approx((first == np.searchsorted(cuts, theta)).mean(), abs=0.006)
    assert found.pass_rates == pytest.approx([(first > 0).mean(), (first > 1).mean()], abs=0.006)
