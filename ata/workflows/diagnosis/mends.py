"""Three ways out of an impossible spec: fewer forms, looser limits, or more items."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace

import numpy as np

from ata.assembly.elastic import loosening, shortage
from ata.workflows.diagnosis.trials import Term, Trials
from ata.workflows.result import Change, Order
from constraints.bank import Bank, select
from constraints.blueprint import Limits, Requirements
from constraints.blueprint.limits import span
from constraints.problem import Problem, compile_problem
from equating.base import Floats, Ints

_SUPPLIES = (1.0, 0.97, 0.9)  # of the bank to count on: a mend that is just enough for the LP may not build
_OUTSIDE = 1.5  # the price of loosening a limit outside the clash, against one in it


def forms_supported(trials: Trials) -> tuple[int, int]:
    """The most forms that were built, and the most that have not been proved impossible."""

    def asking(forms: int) -> Requirements:
        return trials.requirements.for_forms(forms)

    most = bisect_left(range(1, trials.job.spec.forms), True, key=lambda forms: trials.lp_refutes(asking(forms)))
    forms, step = most, 1
    while forms > 0 and not (outcome := trials.builds(asking(forms))):
        most = forms - 1 if outcome is False else most
        forms, step = max(forms - step, min(forms - 1, 1)), 2 * step
    return forms, most


def relaxation(trials: Trials, clash: list[Term]) -> list[Change]:
    """Changes that, made together, let the spec build."""
    requirements, problem = trials.requirements, compile_problem(trials.requirements)
    rows = {term: _rows(problem, requirements, term) for term in trials.terms if term.label is not None}
    typical = abs(problem.rows.coefficients).sum(axis=1) / np.diff(problem.rows.coefficients.indptr).clip(1)
    price = np.full(len(problem.rows), np.inf)
    for term, own in rows.items():
        price[own] = (1 if term in clash else _OUTSIDE) / np.where(typical[own] > 0, typical[own], 1)
    for supply in _SUPPLIES:
        if not (found := loosening(problem, price, supply, trials.stop)):
            break
        loosened, changes = trials.keeping(trials.terms), []
        form = problem.units.items.T @ found[2]
        for term, own in rows.items():
            assert term.limits is not None and term.label is not None
            limits, k, fall, rise = loosened.limits[term.limits], term.label, found[0][own].sum(), found[1][own].sum()
            if max(fall, rise) > 1e-7:
                _loosen(limits, k, fall, rise, form)
                low, high = (None if np.isinf(end[k]) else float(end[k]) for end in (limits.low, limits.high))
                to = span(limits.low[k], limits.high[k])
                changes.append(Change(**dict(trials.describe(term)), to=to, min=low, max=high))
        if changes and trials.builds(loosened):
            return changes
    for term in clash:
        if trials.builds(trials.keeping([other for other in trials.terms if other != term])):
            return [Change(**dict(trials.describe(term)), to="no limit")]
    return []


def items_to_write(trials: Trials, clash: list[Term]) -> list[Order]:
    """Stand-alone items that let the spec build as it is. Copies of the bank's own stand in for them."""
    requirements, problem = trials.requirements, compile_problem(trials.requirements)
    item_of = problem.units.items @ np.arange(len(requirements.bank))
    alone = (problem.units.size == 1) & (problem.units.items @ requirements.sets.sum(axis=0) == 0)
    relations = {limits.rule for limits in requirements.limits if limits.brief}
    inherited = np.array([rule not in relations for rule, _ in problem.rows.names])
    for supply in _SUPPLIES:
        wanted = shortage(problem, alone, inherited, supply, trials.stop)
        if wanted is None:
            break
        kinds = np.array(
            [_kind(trials, clash, int(item)) if need > 1e-6 else "" for item, need in zip(item_of, wanted, strict=True)]
        )
        copies = np.zeros(len(wanted), dtype=int)
        for kind in set(kinds[wanted > 1e-6]):  # round up each kind's total, not each copy
            own = (kinds == kind) & (wanted > 1e-6)
            copies[own] = np.diff(np.ceil(wanted[own].cumsum() - 1e-6), prepend=0)
        if copies.any() and trials.builds(_with_copies(trials, np.repeat(item_of, copies).astype(int))):
            counts = Counter(np.repeat(kinds, copies).tolist())
            return [Order(count=count, kind=kind) for kind, count in counts.most_common()]
    return []


def _rows(problem: Problem, requirements: Requirements, term: Term) -> Ints:
    assert term.limits is not None and term.label is not None
    limits = requirements.limits[term.limits]
    return np.flatnonzero([name == (limits.rule, limits.labels[term.label]) for name in problem.rows.names])


def _loosen(limits: Limits, k: int, fall: float, rise: float, form: Floats) -> None:
    """Move a label's limits outward to round numbers: whole ones for a count."""
    items = 1.0 if limits.averaged is None else (limits.averaged[[k]] @ form)[0] or 1.0
    whole = limits.averaged is None and not (limits.values.data % 1).any()
    step = 1.0 if whole else 10 ** np.floor(np.log10(max(fall, rise) / items) - 1)
    if fall > 1e-7:
        limits.low[k] = round(np.floor((limits.low[k] - fall / items) / step + 1e-6) * step, 12)
    if rise > 1e-7:
        limits.high[k] = round(np.ceil((limits.high[k] + rise / items) / step - 1e-6) * step, 12)


def _kind(trials: Trials, clash: list[Term], item: int) -> str:
    """An item in the terms of the rules that clash."""
    row, parts = trials.job.bank.table.take(np.array([item])), []
    for term in clash:
        rule = trials.job.spec.rules[term.limits - 1] if term.limits and term.label is not None else None
        for column in (getattr(rule, key, None) for key in ("by", "sum", "mean")):
            if column:
                parts.append(
                    f"{column} {'' if column == getattr(rule, 'by', None) else 'near '}{row.text(column)[0] or 'blank'}"
                )
        if rule and rule.where:
            parts.append(rule.where if select(row, rule.where)[0] else f"not ({rule.where})")
    return " and ".join(dict.fromkeys(parts))


def _with_copies(trials: Trials, items: Ints) -> Requirements:
    """The requirements on a bank with these items over again, as new items that have no enemies."""
    old = trials.requirements
    index = np.append(np.arange(len(old.bank)), items)
    is_old = np.arange(len(index)) < len(old.bank)
    bank = Bank(
        old.bank.table.take(index), old.bank.items[index], old.bank.eligible[index], old.bank.settings, len(index)
    )
    new = Requirements.bind(old.blueprint, bank, old.conventions)
    return replace(
        new,
        limits=[replace(each, values=(each.values * is_old).tocsr()) if each.brief else each for each in new.limits],
    )
