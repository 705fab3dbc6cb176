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
