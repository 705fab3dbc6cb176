"""The order of work. Every choice here rests on counted work, never on the clock, so that runs repeat."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np

from ata.assembly.bound import Guide, pooled_bound
from ata.assembly.record import Assembly, Options, Progress, Record
from ata.assembly.repair import mend, solve_core, solve_relaxations, solve_whole
from ata.solvers import Stop
from ata.solvers.milp import PRECISION
from constraints.problem import Problem
from equating.base import Floats

_TINY = 120  # columns: the solver settles such a model sooner than the search can be loaded
_SMALL = 3000  # columns: the solver has a chance on the whole model
_FIRST_GAP = 0.002  # the search aims no higher than this below the bound until it has valid forms
T = dict(att=4, grow=1.3, pat=600, core=1.3, cg=1.15, up=1.0, down=0.5, back=0, mend=1, whole=1)
for kv in os.environ.get("ETUNE", "").split():
    k, v = kv.split("=")
    assert k in T
    T[k] = float(v)


def assemble(
    problem: Problem,
    options: Options | None = None,
    stop: Stop | None = None,
    progress: Progress | None = None,
    *,
    search_only: bool = False,
) -> Assembly:
    """The best valid selection found, with a bound. `search_only` leaves out the solvers, for testing."""
    options = options or Options()
    record = Record(problem, options, Stop.after(options.time_limit) if stop is None else stop, progress)
    columns = int(problem.eligible.sum())
    solver_first = (columns <= _TINY or len(problem.forms) == 1) and not search_only
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        record.report("finding the bound")
        guide = pooled_bound(record)
        if options.exact and not record.done:
            record.report(f"solving with {options.solver}")
            solve_whole(record)
            return record.assembly(record.reason or "no_progress")
        if solver_first and columns > _TINY and not record.done:
            record.report(f"solving with {options.solver}")
            solve_core(record, guide, work=1)
        if solver_first and columns <= _SMALL and not record.done:
            solve_whole(record, work=2)
        if not record.done:
            record.report("loading the search (the first run on a machine compiles it)")
            _Climb(record, guide, threads, search_only).run()
    return record.assembly(record.reason or "no_progress")


class _Climb:
    """Treats the objective as one more limit, and moves that limit as attempts to meet it succeed or fail."""

    def __init__(self, record: Record, guide: Guide, threads: ThreadPoolExecutor, search_only: bool) -> None:
        self.record, self.problem, self.guide, self.search_only = record, record.problem, guide, search_only
        self.random = np.random.default_rng(record.options.seed)
        self.search = import_module("ata.assembly.search").Search(self.problem, guide, self.random, threads)
        low, high = self.problem.auxiliary_range(self.problem.rows.totals(guide.average))
        self.ideal = np.where(
            self.problem.gains > 0, high, np.where(self.problem.gains < 0, low, (low + high) / 2)
        )
        self.auxiliaries = self.ideal.copy()
        self.rounds = 0

    def run(self) -> None:
        record = self.record
        top = float((self.problem.gains * self.ideal).sum())
        unit = max(abs(top), 1.0) if self.problem.minimise else max(abs(top), 1e-3)
        step = _FIRST_GAP * unit  # below the bound while nothing is valid, and then above the best
        failures, mark, marked_at, effort = 0, record.value, 0, 1.0
        while not record.done:
            found = record.selection is not None
            target = min(record.value + step if found else top - step, record.goal + PRECISION / 10)
            target = max(target, record.value + PRECISION / 10)
            if self._attempt(
                target,
                int(T["att"] * T["grow"] ** min(failures, 10)),
                T["core"] * T["cg"] ** min(failures, 40),
            ):
                step = min(step * T["up"] if found else step / 2, (record.bound - record.value) / 2)
                failures = failures // 2 if found else 0
            else:
                step = (
                    (target - record.value) * T["down"]
                    if found
                    else min(2 * max(step, top - target), 1e3 * unit)
                )
                failures += 1
            if os.environ.get("V"):
                print(
                    self.rounds,
                    f"{target:.7f} {record.value:.7f} {step:.2e}",
                    failures,
                    self.faults,
                    self.search.weight.max(),
                )
            if record.value > mark + max(record.options.gap * unit / 20, PRECISION):
                mark, marked_at = record.value, self.rounds
            if (
                self.rounds - marked_at > T["pat"] * (1 if record.selection is not None else effort / 4)
                and not record.done
            ):
                if not self.search_only:
                    self._call_solvers(effort)
                if record.selection is not None and record.value <= mark + max(
                    record.options.gap * unit / 20, PRECISION
                ):
                    return
                mark, marked_at, effort = record.value, self.rounds, 2 * effort

    def _attempt(self, target: float, rounds: int, core: float) -> bool:
        record = self.record
        for _ in range(rounds):
            self._aim(target)
            self.faults = self.search.round(self.auxiliaries, core)
            self.rounds += 1
            if self.faults <= len(self.problem.forms):
                record.offer(self.search.selection)
            record.report("searching")
            if record.value >= target - PRECISION / 20 or record.done:
                return True
            self._follow()
        return False

    def _aim(self, target: float) -> None:
        """Share the distance from the LP's value to the target evenly among the objective's terms."""
        gains = self.problem.gains
        costed = gains != 0
        shortfall = ((gains * self.ideal).sum() - target) / max(costed.sum(), 1)
        wanted: Floats = self.auxiliaries.copy()
        wanted[costed] = self.ideal[costed] - shortfall / gains[costed]
        whole = np.where(
            gains > 0, np.ceil(wanted - 1e-9), np.where(gains < 0, np.floor(wanted + 1e-9), wanted.round())
        )
        self.auxiliaries = np.where([y.integer for y in self.problem.auxiliaries], whole, wanted)

    def _follow(self) -> None:
        """Centre each window on the forms as they now are."""
        low, high = self.problem.auxiliary_range(self.problem.rows.totals(self.search.selection))
        self.auxiliaries = np.where(self.problem.gains == 0, (low + high) / 2, self.auxiliaries)

    def _call_solvers(self, effort: float) -> None:
        record, search = self.record, self.search
        record.report(f"mending with {record.options.solver}")
        if record.selection is not None:
            search.selection = record.selection.copy()
            self._follow()
            self._aim(record.value + PRECISION)
        for _ in range(int(3 * T["mend"])):
            if not record.done:
                search.selection = mend(
                    record, search.selection, self.auxiliaries, self.guide, self.random, effort / 4
                )
                if record.offer(search.selection) and os.environ.get("V"):
                    print("mended", record.value)
        if record.selection is None and not record.done:
            solve_relaxations(record, effort)
        if self.problem.eligible.sum() <= _SMALL and not record.done and T["whole"]:
            solve_whole(record, effort)
