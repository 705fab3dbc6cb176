"""The kinds of rule. Each turns itself into `Limits`; nothing downstream knows one kind from another."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any, Literal, Self, Union

import numpy as np
from pydantic import Discriminator, Tag, model_validator
from scipy.sparse import csr_array

from constraints.bank import select
from constraints.blueprint.enemies import Enemies, EnemyIds
from constraints.blueprint.limits import Context, Limits, Range, Theta, Thetas, membership, span
from constraints.blueprint.rule import Rule
from equating.base import Floats, Mask
from equating.errors import InputError, Problems


class _Bounded(Rule):
    """Limits on a total over the items that `where` selects: once, or for each value of `by`."""

    by: str | None = None
    bounds: dict[str, Range] | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _has_limits(self) -> Self:
        if (self.min is None and self.max is None) == (not self.bounds):
            raise ValueError("give either min and max (or one of them), or by with bounds")
        if self.bounds and not self.by:
            raise ValueError("bounds needs by, the column that holds these values")
        for label, (low, high) in (self.bounds or {"the rule": (self.min, self.max)}).items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"{label} has a minimum of {low:g} above its maximum of {high:g}")
            if low is None and high is None:
                raise ValueError(f"{label} has no limit; give a number or [min, max]")
        return self

    def _counts(self, context: Context, needs_items: bool = False, among: Mask | bool = True) -> Limits:
        """The limits, applied to the count of selected items."""
        table, problems = context.bank.table, Problems()
        selected = np.zeros(len(table), dtype=bool)
        with problems.at():
            selected = select(table, self.where) & among
        if self.by:
            with problems.at():
                table.heading(self.by)
                table.require_categories(self.by, list(self.bounds or ()))
        problems.check()
        codes, values = table.coded(self.by) if self.by else (np.zeros(len(table), dtype=int), [""])
        present = sorted({values[code] for code in np.unique(codes[selected & context.bank.eligible])})
        labels = [value for value in present if value] if self.by else [""]
        if self.by and not self.bounds:
            table.refuse_lookalikes(self.by, labels)
        bounds = self.bounds or dict.fromkeys(labels, (self.min, self.max))
        low = np.array([-np.inf if low is None else low for low, _ in bounds.values()])
        high = np.array([np.inf if high is None else high for _, high in bounds.values()])
        if not present and (needs_items or self.by or (low > 0).any()):
            raise InputError(f"no eligible item matches {self.where!r}; mend the filter or remove the rule")
        if not bounds:
            raise InputError(f"{self.by} is blank for every item that the rule selects")
        position = {label: k for k, label in enumerate(bounds)}
        group = np.array([position.get(value, -1) for value in values])[codes]
        items = np.flatnonzero(selected & (group >= 0))
        names = [f"{self.by} = {label}" if self.by else "" for label in bounds]
        return Limits(self.title, names, membership(group[items], items, (len(bounds), len(table))), low, high)

    def _totals(self, context: Context, values: Floats) -> Limits:
        counts = self._counts(context, needs_items=True)
        return replace(counts, values=csr_array(counts.values * values))

    def _column_totals(self, context: Context, column: str) -> tuple[Limits, csr_array]:
        """Limits on the column's sum, and the items summed."""
        table, problems = context.bank.table, Problems()
        with problems.at():
            table.heading(column)
        with problems.at():
            counts = self._counts(context, needs_items=True)
        problems.check()
        summed = np.unique(counts.values.indices)
        rows, values = table.take(summed), np.zeros(len(table))
        values[summed] = rows.numbers(column)
        problems.add_each(
            f"{table.place(i)}: {column} is blank, but this rule adds it up; fill it in or make the item ineligible"
            for i in np.flatnonzero(np.isnan(values)).tolist()
        )
        problems.check()
        return replace(counts, values=csr_array(counts.values * values)), counts.values


class Count(_Bounded):
    count: Literal["items", "points", "sets"]
    percent: bool = False  # the limits are shares of the form's items or points

    @model_validator(mode="before")
    @classmethod
    def _percent_signs(cls, rule: Any) -> Any:
        signs: set[bool] = set()

        def bare(limit: Any) -> Any:
            if isinstance(limit, dict):
                return {key: bare(value) for key, value in limit.items()}
            if isinstance(limit, list | tuple):
                return [bare(value) for value in limit]
            if limit not in (None, 0, "0"):
                signs.add(str(limit).endswith("%"))
            return limit.removesuffix("%").strip() if isinstance(limit, str) else limit

        if not isinstance(rule, dict):
            return rule
        rule = rule | {key: bare(rule[key]) for key in ("min", "max", "bounds") if key in rule}
        if len(signs) > 1:
            raise ValueError("some limits have a % sign and some have none; write them all one way")
        return rule | {"percent": True} if True in signs else rule

    @property
    def subject(self) -> str:
        return f"{'percent' if self.percent and self.count == 'points' else 'count'} of {self.count}"

    def limits(self, context: Context) -> Limits:
        if self.count == "items":
            return _of_length(self._counts(context), context.length) if self.percent else self._counts(context)
        if self.count == "points":
            counts, points = self._counts(context), context.bank.items.points
            whole = csr_array(np.tile(points / 100, (len(counts.labels), 1))) if self.percent else None
            return replace(counts, values=csr_array(counts.values * points), averaged=whole)
        if self.percent:
            raise InputError("percentages apply to items and points, not to sets")
        if not context.set_names:
            raise InputError("the rule counts sets, but there are none; name their column under sets")
        counts = self._counts(context, among=context.sets.sum(axis=0) > 0)
        # A set takes the value of `by` from its items; some of them may leave it blank.
        table = context.bank.table
        stated: Mask = table.text(self.by) != "" if self.by else np.ones(len(table), dtype=bool)
        matched = (counts.values @ context.sets.T).tocoo()
        mixed = np.unique(matched.col[matched.data < (context.sets @ stated)[matched.col]])
        problems = Problems()
        problems.add_each(
            f"the items of set {context.set_names[s]!r} differ in {self.by or self.where}, so the set cannot be "
            "counted by it; give them one value"
            for s in mixed
        )
        problems.check()
        return replace(counts, values=membership(matched.row, matched.col, matched.shape), over="sets")


def _of_length(shares: Limits, length: int) -> Limits:
    """Percentages as counts: minimum up and maximum down, in exact arithmetic, so that 7% of 100 is 7."""
    low, high = (
        np.array([float(whole(Fraction(str(p)) * length / 100)) if np.isfinite(p) else p for p in limit.tolist()])
        for limit, whole in ((shares.low, math.ceil), (shares.high, math.floor))
    )
    stated = [span(*limits, unit="%") for limits in zip(shares.low, shares.high, strict=True)]
    labels = [f"{label} ({text})".strip() for label, text in zip(shares.labels, stated, strict=True)]
    if (low > high).any():
        raise InputError(
            *(f"no whole number of {length} items fits {labels[k]}; widen it" for k in np.flatnonzero(low > high))
        )
    return replace(shares, labels=labels, low=low, high=high)


class Sum(_Bounded):
    sum: str

    @property
    def subject(self) -> str:
        return f"sum of {self.sum}"

    def limits(self, context: Context) -> Limits:
        return self._column_totals(context, self.sum)[0]


class Mean(_Bounded):
    mean: str

    @property
    def subject(self) -> str:
        return f"mean of {self.mean}"

    def limits(self, context: Context) -> Limits:
        totals, summed = self._column_totals(context, self.mean)
        return replace(totals, averaged=summed)


class Information(_Bounded):
    information: Theta

    @property
    def subject(self) -> str:
        return f"information at {Thetas.name(self.information)}"

    def limits(self, context: Context) -> Limits:
        return self._totals(context, context.bank.items.item_curves(context.thetas(self.information)).information[0])


class ExpectedScore(_Bounded):
    expected_score: Theta

    @property
    def subject(self) -> str:
        return f"expected score at {Thetas.name(self.expected_score)}"

    def limits(self, context: Context) -> Limits:
        return self._totals(context, context.bank.items.item_curves(context.thetas(self.expected_score)).expected[0])


RULES: dict[str, type[Rule]] = {
    "count": Count,
    "sum": Sum,
    "mean": Mean,
    "information": Information,
    "expected_score": ExpectedScore,
    "enemies": Enemies,
    "enemy_ids": EnemyIds,
}


def _kind(rule: Any) -> str | None:
    keys = type(rule).model_fields if isinstance(rule, Rule) else rule if isinstance(rule, dict) else ()
    return next((key for key in keys if key in RULES), None)


# Built from RULES, so that a new kind of rule is entered in one place.
AnyRule: Any = Annotated[
    Union[tuple(Annotated[kind, Tag(key)] for key, kind in RULES.items())],  # noqa: UP007
    Discriminator(_kind),
]
