"""Both solvers, the default engine and the bare search, against exhaustive search."""

from functools import cache

import numpy as np
import pytest

from ata.assembly import Options, assemble
from ata.solvers import Budget, Stop, formulate, solve
from ata.workflows.job import load
from constraints.audit import audit
from constraints.problem import compile_problem
from equating import InputError, score_table
from tests import oracle

SEEDS = range(400)


@cache
def case(seed):
    bank, spec = oracle.random_problem(seed)
    requirements = load(spec, bank).requirements
    return bank, spec, requirements, compile_problem(requirements), oracle.optimum(bank, spec)


def audited(requirements, forms):
    forms = {str(k): np.array(form) for k, form in enumerate(forms)}
    cuts = requirements.thetas.cuts
    try:
        raw_cuts = {name: score_table(requirements.bank.items[form], cuts).raw_cuts for name, form in forms.items()}
    except InputError:  # so short a form may not reach the cut, and then has no table
        curves = {name: requirements.bank.items[form].curves(list(cuts.values())) for name, form in forms.items()}
        raw_cuts = {name: dict(zip(cuts, np.ceil(curve.expected), strict=True)) for name, curve in curves.items()}
    return audit(requirements, forms, raw_cuts)["met"].all()


def valid(bank, spec, forms):
    items = bank.to_dict("records")
    forms = [[items[i] for i in form] for form in forms]
    return all(oracle.form_is_valid(form, items, spec) for form in forms) and oracle.forms_fit_together(forms, spec)


def test_the_problems_are_of_both_kinds():
    feasible = [case(seed)[-1] is not None for seed in SEEDS[:100]]
    assert 30 < sum(feasible) < 85


@pytest.mark.parametrize("seed", SEEDS)
def test_every_route_agrees_with_exhaustive_search(seed):
    bank, spec, requirements, problem, best = case(seed)
    for solver in ("cbc", "cpsat"):
        selection, bound = solve(problem, formulate(problem), solver, Budget())
        if best is None:
            assert selection is None and bound == -np.inf
        else:
            assert problem.objective(selection) == pytest.approx(best, abs=1e-6)
            assert bound == pytest.approx(best, abs=1e-6)
            assert valid(bank, spec, problem.items(selection))

    for options in (Options(gap=0), Options(gap=0, exact=True, solver=("cbc", "cpsat")[seed % 2])):
        found = assemble(problem, options)
        assert found.status == ("infeasible" if best is None else "optimal")
        assert best is None or found.objective == pytest.approx(best, abs=1e-6)

    # The search cannot prove much, so it is stopped after a count of rounds.
    stop, rounds = Stop(), iter(range(1000))

    def count(_, state):
        stop.interrupted = next(rounds) >= (999 if best is not None and state.objective is None else 12)

    found = assemble(problem, Options(gap=0), stop, count, search_only=True)
    if best is None:
        assert found.selection is None
    else:
        assert found.bound >= best - 1e-6
        forms = problem.items(found.selection)
        assert valid(bank, spec, forms) and audited(requirements, forms)
        assert found.objective <= best + 1e-6
        assert found.status != "optimal" or found.objective == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("seed", SEEDS[:100])
def test_the_audit_judges_any_forms_as_the_oracle_does(seed):
    bank, spec, requirements, _, _ = case(seed)
    random = np.random.default_rng(seed)
    for _ in range(8):
        forms = [random.choice(len(requirements.bank), spec["length"], replace=False) for _ in range(spec["forms"])]
        assert audited(requirements, forms) == valid(bank, spec, forms)
