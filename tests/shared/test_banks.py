"""Real banks and the shared assembly cases: quality only. Speed is shown in benchmarks/."""

import pytest

import ata
from benchmarks.real_banks import problems


@pytest.mark.parametrize("name", ["diao", "gsed", "credential", "tcals"])
def test_real_banks_reach_the_best_known_value(shared, name):
    bank, spec, best = problems(shared / "banks")[name]
    default = ata.build(spec, items=bank).summary
    assert default.objective >= best * (1 - 0.002)
    assert default.bound >= best - 1e-6
    assert ata.build(spec, ata.Options(gap=0, stop_at=best - 1e-6), items=bank).summary.objective >= best - 1e-6


@pytest.mark.parametrize(
    ("name", "bound", "reach"),
    [("licensure-4", 46.036, 45.94), ("licensure-tight", 35.777, 35.59), ("reading-6", 14.057, 13.31)],
)
def test_cases_reach_their_value_under_the_listed_bound(shared, name, bound, reach):
    summary = ata.build(shared / "bench" / name / "spec.yaml", ata.Options(stop_at=reach)).summary
    assert reach <= summary.objective <= summary.bound == pytest.approx(bound, abs=1e-3)


def test_the_infeasible_case_is_proved_so(shared):
    assert ata.build(shared / "bench/licensure-infeasible/spec.yaml").status == "infeasible"
