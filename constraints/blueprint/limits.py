"""What every rule comes to once it meets a bank: limits on totals, in the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PlainValidator
from scipy.sparse import csr_array

from constraints.bank import Bank
from constraints.bank.table import NUMBER
from equating.base import Floats, Ints
from equating.errors import InputError, suggest
from equating.models import Metric


def _theta(value: Any) -> float | str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("expected a theta or the name of a cut")
    if isinstance(value, str) and not NUMBER.fullmatch(value):
        return value
    if not np.isfinite(float(value)):
        raise ValueError("expected a finite theta")
    return float(value)


def _range(value: Any) -> Any:
    if isinstance(value, Mapping) and set(value) <= {"min", "max"}:
        return value.get("min"), value.get("max")
    return value if isinstance(value, list | tuple) else (value, value)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Theta = Annotated[float | str, PlainValidator(_theta)]
Range = Annotated[tuple[float | None, float | None], BeforeValidator(_range)]


@dataclass(frozen=True)
class Thetas:
    """Turns the spec's thetas, which may be names of cuts or lie on a reporting metric, into theta."""

    cuts: dict[str, float]  # rising
    metric: Metric

    @classmethod
    def of(cls, cuts: Mapping[str, float], metric: Metric | None) -> "Thetas":
        metric = metric or Metric()
        return cls({name: metric.theta(cut) for name, cut in cuts.items()}, metric)

    def __call__(self, value: float | str) -> float:
        if not isinstance(value, str):
            return self.metric.theta(value)
        if value == "cut" and len(self.cuts) == 1:
            return next(iter(self.cuts.values()))
        if value not in self.cuts:
            raise InputError(f"{value!r} is neither a theta nor one cut; {suggest(value, self.cuts)}")
        return self.cuts[value]

    def each(self, values: tuple[float | str, ...]) -> dict[str, float]:
        """Thetas by name. In a list, `cut` stands for every cut."""
        names = [name for value in values for name in (self.cuts if value == "cut" else [value])]
        return {self.name(name): self(name) for name in names}

    @staticmethod
    def name(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:g}"


@dataclass(frozen=True)
class Context:
    """What a rule may look at."""

    bank: Bank
    thetas: Thetas
    sets: csr_array  # [set, item]
    set_names: list[str]
    length: int


@dataclass(frozen=True)
class Limits:
    """Inclusive limits on some totals of a form, one for each label."""

    rule: str
    labels: list[str]
    values: csr_array  # [label, item], or [label, set] when `over` is sets
    low: Floats
    high: Floats
    over: Literal["items", "sets"] = "items"
    averaged: csr_array | None = None  # [label, item]: the total is divided by the total of these
    brief: bool = False  # too many to list: the audit shows only the worst and those that are broken


def span(low: float, high: float, unit: str = "") -> str:
    if np.isinf(low) or np.isinf(high):
        return f"at most {high:g}{unit}" if np.isinf(low) else f"at least {low:g}{unit}"
    return f"exactly {low:g}{unit}" if low == high else f"{low:g}{unit} to {high:g}{unit}"


def membership(group: Ints, item: Ints, shape: tuple[int, int]) -> csr_array:
    """A 0/1 matrix with a one at each (group, item)."""
    matrix = csr_array((np.ones(len(item)), (group, item)), shape=shape)
    matrix.data[:] = 1
    return matrix
