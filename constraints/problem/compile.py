"""From requirements to a problem."""

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack, vstack

from constraints.blueprint import Limits, Requirements
from constraints.problem.problem import Auxiliary, Overlap, Pool, Problem, RowsBuilder, Units
from equating.base import TOLERANCE, Floats
from equating.errors import InputError
from equating.scoring import RAW_CUT_WINDOWS

MAX_CELLS = 100_000_000  # forms x units


def compile_problem(requirements: Requirements) -> Problem:
    blueprint, bank = requirements.blueprint, requirements.bank
    if blueprint.forms * len(bank) > MAX_CELLS:
        raise InputError(f"forms × eligible items must not pass {MAX_CELLS:,}; build fewer forms at a time")
    compiler = _Compiler(requirements)
    for limits in requirements.limits:
        compiler.add_limits(limits)
    compiler.link_stimuli()
    if blueprint.forms > 1:
        compiler.add_parallel()
    compiler.add_objective()

    max_uses = np.full(len(compiler.units), blueprint.reuse.max_uses)
    max_uses[compiler.units.size == 0] = blueprint.forms
    if blueprint.sets and blueprint.sets.max_uses:
        of_set = compiler.set_units.indices
        max_uses[of_set] = np.minimum(max_uses[of_set], blueprint.sets.max_uses)
    limit = blueprint.reuse.max_overlap
    if limit is not None:
        max_uses[compiler.units.size > limit] = 1
    max_uses[compiler.units.items @ ~bank.eligible > 0] = 0
    max_uses = np.minimum(max_uses, np.append(max_uses, blueprint.forms)[compiler.units.stimulus])
    blocks = tuple(range(blueprint.forms))
    binds = limit is not None and limit < blueprint.length and (max_uses * (compiler.units.size > 0)).max() > 1
    return Problem(
        units=compiler.units,
        pools=(Pool("operational", np.minimum(max_uses, blueprint.forms)),),
        blocks=(0,) * blueprint.forms,
        forms=tuple((block,) for block in blocks),
        rows=compiler.rows.build(),
        auxiliaries=tuple(compiler.auxiliaries),
        overlap=Overlap(blocks, limit) if limit is not None and binds else None,
    )


class _Compiler:
    def __init__(self, requirements: Requirements) -> None:
        self.requirements = requirements
        self.rows = RowsBuilder()
        self.auxiliaries: list[Auxiliary] = []
        self.each_form = np.eye(requirements.blueprint.forms)
        sets, rule = requirements.sets, requirements.blueprint.sets
        self.per_set = rule and rule.items
        count, size = sets.shape
        set_of = np.full(size, -1)
        set_of[sets.indices] = sets.tocoo().row
        single = np.arange(size) if self.per_set else np.flatnonzero(set_of < 0)
        stimulus = np.where(set_of[single] < 0, -1, len(single) + set_of[single])
        items = vstack([eye_array(size, format="csr")[single], csr_array(sets.shape) if self.per_set else sets])
        self.units = Units(csr_array(items), np.append(stimulus, np.full(count, -1)))
        self.set_units = csr_array(hstack([csr_array((count, len(single))), eye_array(count)]))

    def add_limits(self, limits: Limits) -> None:
        to_units = self.set_units if limits.over == "sets" else csr_array(self.units.items.T)
        totals, labels = csr_array(limits.values @ to_units), np.array(limits.labels, dtype=object)
        if limits.averaged is None:
            low, high = limits.low, limits.high
            # Whole-number totals move in whole steps, which the LP bound cannot see for itself.
            if not (totals.data % 1).any() and abs(totals.data).max(initial=0) < 2**53:
                step = np.zeros(len(low), dtype=int)
                np.gcd.at(step, totals.tocoo().row, totals.data.astype(int))
                step = step.clip(1)
                low, high = (
                    step * np.ceil((low - TOLERANCE) / step),
                    step * np.floor((high + TOLERANCE) / step),
                )
            self.rows.add(limits.rule, totals, self.each_form, low=low, high=high, labels=limits.labels)
            return
        counts = limits.averaged @ to_units
        for limit, low_end, high_end in ((limits.low, 0, np.inf), (limits.high, -np.inf, 0)):
            if (stated := np.isfinite(limit)).any():
                excess = csr_array(totals[stated] - counts[stated] * limit[stated, None])
                excess.data[abs(excess.data) < 1e-13] = 0
                names = labels[stated].tolist()
                self.rows.add(limits.rule, excess, self.each_form, low=low_end, high=high_end, labels=names)

    def link_stimuli(self) -> None:
        if not self.per_set:
            return
        members = csr_array(self.requirements.sets @ self.units.items.T)
        (fewest, most), names = self.per_set, self.requirements.set_names
        self.rows.add("items per set", members - fewest * self.set_units, self.each_form, low=0, labels=names)
        self.rows.add("items per set", members - most * self.set_units, self.each_form, high=0, labels=names)
        # Implied in integers, but it tightens the relaxation a great deal.
        each, needing = eye_array(len(self.units), format="csr"), np.flatnonzero(self.units.stimulus >= 0)
        self.rows.add("items per set", each[needing] - each[self.units.stimulus[needing]], self.each_form, high=0)

    def add_parallel(self) -> None:
        requirements = self.requirements
        for spread in requirements.spreads:
            self._add_window(spread.rule, spread.label, spread.values, 0.0, spread.within)
        if requirements.blueprint.parallel.raw_cut:
            policy = requirements.conventions.raw_cut
            for name, cut in requirements.thetas.cuts.items():
                expected = requirements.bank.items.item_curves(cut).expected[0]
                self._add_window("same raw cut", f"at {name}", expected, *RAW_CUT_WINDOWS[policy], integer=True)

    def add_objective(self) -> None:
        cuts = self.requirements.thetas.cuts
        information = self.requirements.bank.items.item_curves(list(cuts.values())).information
        lowest = self._auxiliary("lowest information", information, cost=1.0)
        by_unit = (self.units.items @ information.T).T
        labels = [f"at {name}" for name in cuts]
        self.rows.add("objective", by_unit, self.each_form, low=0, labels=labels, auxiliary=lowest)

    def _add_window(
        self, rule: str, label: str, values: Floats, low: float, high: float, integer: bool = False
    ) -> None:
        """Every form's total lies from `low` to `high` above one common value."""
        base = self._auxiliary(f"{rule} {label}", values, integer=integer)
        totals = self.units.items @ values
        self.rows.add(rule, totals, self.each_form, low=low, high=high, labels=[label], auxiliary=base)

    def _auxiliary(self, name: str, values: Floats, cost: float = 0.0, integer: bool = False) -> int:
        """A new variable that can take any form's total of these values."""
        most = np.ceil(values.max() * self.requirements.blueprint.length) + 1
        self.auxiliaries.append(Auxiliary(name, 0.0, float(most), cost, integer))
        return len(self.auxiliaries) - 1
