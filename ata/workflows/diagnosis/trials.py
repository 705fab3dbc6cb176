"""A spec as separate terms, and trial builds of changed specs."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from ata.assembly import Options, assemble
from ata.assembly.bound import lp_bound
from ata.solvers import SolverName, Stop
from ata.workflows.job import Job
from ata.workflows.result import Stated
from constraints.blueprint import Requirements
from constraints.blueprint.limits import span
from constraints.problem import compile_problem

_ROUNDS = 100  # of the search, for one trial


class Term(NamedTuple):
    """One label's limits in a rule (all labels, if `label` is None), one spread, or one setting."""

    keys: tuple[str | int, ...]  # in the spec
    limits: int | None = None
    label: int | None = None
    spread: int | None = None


class Trials:
    def __init__(self, job: Job, solver: SolverName, stop: Stop) -> None:
        self.job, self.requirements, self.solver, self.stop = job, job.requirements, solver, stop
        self.terms = [
            Term(("rules", k - 1), k, label)
            for k, limits in enumerate(job.requirements.limits[1:], 1)
            for label in ([None] if limits.brief else range(len(limits.labels)))
        ]
        self.terms += [Term(spread.keys, spread=k) for k, spread in enumerate(job.requirements.spreads)]
        settings = (("parallel", "raw_cut"), ("reuse", "max_overlap"), ("sets", "max_uses"))
        self.terms += [Term(keys) for keys in settings if self._setting(*keys) is not None]

    @property
    def given(self) -> str:
        """What every trial keeps."""
        spec, uses = self.job.spec, self.job.spec.reuse.max_uses
        forms = f"{spec.forms} forms" if spec.forms > 1 else "one form"
        reuse = f", each used at most {'once' if uses == 1 else f'{uses} times'}" * (spec.forms > 1)
        sets = f", with sets taken {'in part' if spec.sets.items else 'whole'}" if spec.sets else ""
        return f"{forms} of {spec.length} from {len(self.job.bank):,} eligible items{reuse}{sets}"

    def describe(self, term: Term) -> Stated:
        place = self.job.place(*term.keys)
        if term.limits is not None:
            limits, k = self.requirements.limits[term.limits], term.label
            if k is None:
                return Stated(place=place, rule=limits.rule, detail="", limits="")
            return Stated(
                place=place, rule=limits.rule, detail=limits.labels[k], limits=span(limits.low[k], limits.high[k])
            )
        if term.spread is not None:
            spread = self.requirements.spreads[term.spread]
            return Stated(place=place, rule=spread.rule, detail=spread.label, limits=f"within {spread.within:g}")
        return Stated(place=place, rule=".".join(map(str, term.keys)), detail="", limits=str(self._setting(*term.keys)))

    def keeping(self, kept: Collection[Term]) -> Requirements:
        """The requirements without any other term."""
        limits = [replace(each, low=each.low.copy(), high=each.high.copy()) for each in self.requirements.limits]
        blueprint = self.requirements.blueprint
        for term in set(self.terms).difference(kept):
            if term.limits is not None:
                labels = slice(None) if term.label is None else term.label
                limits[term.limits].low[labels], limits[term.limits].high[labels] = -np.inf, np.inf
            elif term.spread is None:
                section, key = map(str, term.keys)
                changed = getattr(blueprint, section).model_copy(update={key: None})
                blueprint = blueprint.model_copy(update={section: changed})
        spreads = [
            self.requirements.spreads[term.spread] for term in self.terms if term.spread is not None and term in kept
        ]
        return replace(self.requirements, blueprint=blueprint, limits=limits, spreads=spreads)

    def lp_refutes(self, requirements: Requirements) -> bool:
        return not self.stop and lp_bound(compile_problem(requirements), self.stop) == -np.inf

    def builds(self, requirements: Requirements) -> bool | None:
        """True if valid forms are found, False if proved impossible, and None if counted work shows neither."""
        if self.stop:
            return None
        own, rounds = Stop(self.stop.deadline), count()

        def watch(*_: object) -> None:
            own.interrupted = self.stop.interrupted or next(rounds) > _ROUNDS

        found = assemble(compile_problem(requirements), Options(solver=self.solver, gap=1), own, watch)
        return None if found.status == "unknown" else found.status != "infeasible"

    def _setting(self, section: str | int, key: str | int) -> object:
        return getattr(getattr(self.job.spec, str(section)), str(key), None)
