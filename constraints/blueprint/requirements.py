"""A blueprint bound to a bank: names resolved and checked. The compiler and the audit both start here."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, eye_array

from constraints.bank import Bank
from constraints.blueprint.blueprint import Blueprint
from constraints.blueprint.limits import Context, Limits, Thetas, membership
from equating.base import Floats
from equating.errors import InputError, Problems
from equating.scoring import Conventions

Place = Callable[..., str]  # from a path of keys, such as ("rules", 3), to a place in a message


def _dotted(*path: str | int) -> str:
    return ".".join(map(str, path))


@dataclass(frozen=True)
class Spread:
    """A limit on the highest form's total minus the lowest's."""

    rule: str
    label: str
    values: Floats  # [item]
    within: float
    keys: tuple[str, ...]  # in the blueprint


@dataclass(frozen=True)
class Requirements(Context):
    blueprint: Blueprint
    conventions: Conventions
    limits: list[Limits]  # hold on every form
    spreads: list[Spread]

    def for_forms(self, forms: int) -> "Requirements":
        return replace(self, blueprint=self.blueprint.model_copy(update={"forms": forms}))

    @classmethod
    def bind(
        cls, blueprint: Blueprint, bank: Bank, conventions: Conventions | None = None, place: Place = _dotted
    ) -> "Requirements":
        problems, conventions = Problems(), conventions or Conventions()
        thetas = Thetas.of(blueprint.cut, bank.settings.metric)
        # Should the column be misspelt, rules on sets are not blamed for it as well.
        sets, set_names = csr_array(eye_array(len(bank))), bank.ids.tolist()
        with problems.at(place("sets", "column")):
            sets, set_names = _sets(blueprint, bank)
        context = Context(bank, thetas, sets, set_names, blueprint.length)

        length = np.array([float(blueprint.length)])
        limits = [Limits("length", [""], csr_array(np.ones((1, len(bank)))), length, length)]
        seen: Counter[tuple[str, tuple[str, ...]]] = Counter()
        for k, rule in enumerate(blueprint.rules):
            with problems.at(place("rules", k)):
                found = rule.limits(context)
                seen[key := (found.rule, tuple(found.labels))] += 1
                limits.append(replace(found, rule=f"{found.rule} ({seen[key]})") if seen[key] > 1 else found)

        spreads = []
        for key_name, curve in (("expected_score", "expected"), ("information", "information")):
            if window := getattr(blueprint.parallel, key_name):
                with problems.at(place("parallel", key_name, "at")):
                    for name, theta in thetas.each(window.at).items():
                        values = getattr(bank.items.item_curves(theta), curve)[0]
                        title = f"parallel {key_name.replace('_', ' ')}"
                        spreads.append(Spread(title, f"at {name}", values, window.within, ("parallel", key_name)))
        if blueprint.parallel.raw_cut and (conventions.method != "tcc" or bank.items.weight.max() > 1):
            problems.add(
                f"{place('parallel', 'raw_cut')}: raw_cut: same needs the scoring method tcc, and no item "
                "weights; otherwise use a narrow window on expected_score"
            )
        problems.check()
        return cls(bank, thetas, sets, set_names, blueprint.length, blueprint, conventions, limits, spreads)


def _sets(blueprint: Blueprint, bank: Bank) -> tuple[csr_array, list[str]]:
    if not blueprint.sets:
        return csr_array((0, len(bank))), []
    codes, names = bank.table.coded(blueprint.sets.column)
    bank.table.refuse_na_for_blank(blueprint.sets.column)
    bank.table.refuse_lookalikes(blueprint.sets.column, names)
    named = np.array([name != "" for name in names])
    items = np.flatnonzero(named[codes])
    if blueprint.sets.items and not len(items):
        raise InputError(f"{blueprint.sets.column} is blank for every eligible item")
    sets = membership((named.cumsum() - 1)[codes[items]], items, (int(named.sum()), len(bank)))
    return sets, [name for name in names if name]
