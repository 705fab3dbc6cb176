"""The one result of `build` and `check`, which the writers only render."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from equating import Conventions, Metric, Population, Scale


class FormSummary(BaseModel):
    form: str
    fingerprint: str
    items: int
    points: int
    met: bool  # no rule is broken on this form
    raw_cuts: dict[str, int]
    expected_score: dict[str, float]  # this and the next two: at each cut
    information: dict[str, float]
    sem: dict[str, float]
    consistency: float | None = None
    accuracy: float | None = None
    pass_rate: dict[str, float] | None = None


class Scoring(BaseModel):
    """All that is needed, beside `forms.csv`, to compute the tables again."""

    cuts: dict[str, float]
    scale: Scale | None
    table: Conventions
    metric: Metric | None
    weights: str | None
    domains: str | None
    D: float | None
    scale_id: str | None
    population: Population | None


class Stated(BaseModel):
    """One limit, as the spec states it."""

    place: str
    rule: str
    detail: str
    limits: str

    def __str__(self) -> str:
        return f"{self.place}: " + ", ".join(filter(None, [self.rule, self.detail, self.limits]))


class Change(Stated):
    to: str
    min: float | None = None
    max: float | None = None


class Order(BaseModel):
    count: int
    kind: str


class Diagnosis(BaseModel):
    given: str
    clash: list[Stated]  # proved impossible together
    irreducible: bool  # forms were built without each one of them
    forms_built: int
    forms_at_most: int
    relaxation: list[Change]  # verified by building; empty if none was
    items_to_write: list[Order]  # likewise

    def sections(self) -> list[tuple[str, list[str]]]:
        """In words: each heading with its list."""
        several = "these limits clash" + (", and none can be left out" if self.irreducible else "")
        cause = several if len(self.clash) > 1 else "this limit cannot be met" if self.clash else ""
        built, most = self.forms_built, self.forms_at_most
        if built == most:
            supported = (
                f"The bank supports {built} form{'s' * (built > 1)} under this spec, and no more."
                if built
                else "The bank supports no form under this spec."
            )
        else:
            supported = f"The bank supports from {built} (built) to {most} (the limit proved) forms under this spec."
        sections = [
            (
                f"For {self.given}, {cause}:" if cause else f"Even with no rules, it cannot make {self.given}.",
                list(map(str, self.clash)),
            ),
            (supported, []),
        ]
        if self.relaxation:
            sections.append(
                ("It builds with these changes:", [f"{change} → {change.to}" for change in self.relaxation])
            )
        if self.items_to_write:
            orders = [
                f"{order.count} more item{'s' * (order.count > 1)}{' with ' * bool(order.kind)}{order.kind}"
                for order in self.items_to_write
            ]
            sections.append(("It builds as it is if you write, otherwise fitting the blueprint:", orders))
        return sections


class Summary(BaseModel):
    format: Literal[1] = 1
    command: Literal["build", "check"]
    status: Literal["optimal", "within_gap", "feasible", "infeasible", "unknown", "rules_broken"]
    objective: float | None
    bound: float | None
    gap: float | None
    stopped_by: str | None = None
    seconds: float
    seed: int | None = None
    options: dict[str, str | bool | int | float | None] = {}
    versions: dict[str, str]
    inputs: dict[str, dict[str, str]]
    conventions: Scoring
    bank: dict[str, int]  # items, eligible, used
    notes: list[str] = []
    diagnosis: Diagnosis | None = None
    forms: list[FormSummary] = []


@dataclass(frozen=True)
class Result:
    """Each table is empty when no forms were found."""

    summary: Summary
    forms: pd.DataFrame = field(default_factory=pd.DataFrame)
    tables: pd.DataFrame = field(default_factory=pd.DataFrame)
    domain_tables: pd.DataFrame = field(default_factory=pd.DataFrame)
    audit: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)  # form, theta, expected_score, information, sem
    overlap: pd.DataFrame = field(default_factory=pd.DataFrame)  # items shared, form by form
    bank_use: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def status(self) -> str:
        return self.summary.status

    @property
    def verdict(self) -> str:
        summary, count = self.summary, len(self.summary.forms)
        if summary.status == "infeasible":
            return "No forms can meet this spec with this bank."
        if summary.status == "unknown":
            return "No valid forms were found before the run ended, and none were proved impossible."
        if summary.status == "rules_broken":
            broken = int((~self.audit["met"]).sum())
            return f"{broken:,} {'limit is' if broken == 1 else 'limits are'} not met."
        return (
            "The form meets every rule."
            if count == 1
            else f"{'Both' if count == 2 else f'All {count:,}'} forms meet every rule."
        )

    @property
    def quality(self) -> str:
        """The objective against its bound, in a sentence."""
        summary = self.summary
        if summary.objective is None:
            return ""
        where = "the cut" if len(summary.conventions.cuts) == 1 else "any cut"
        lowest = "lowest " * (len(summary.forms) * len(summary.conventions.cuts) > 1)
        text = f"The {lowest}information at {where} is {summary.objective:.3f}"
        if summary.status == "optimal":
            return f"{text}, which is proved to be the most possible."
        if summary.bound is None or summary.gap is None:
            return f"{text}."
        return f"{text}; the most possible is {summary.bound:.3f} or less (gap {summary.gap:.3%})."

    def __repr__(self) -> str:
        return " ".join(filter(None, [f"[{self.status}]", self.verdict, self.quality, *self.summary.notes]))
