"""`forms: max` on simulated 2PL banks, beside the usual method: one first-feasible MILP for each new form.

Usage: python -m benchmarks.uniform [--seconds S] [--seed N] [--banks N...] [--overlaps K...] [--solvers NAME...]
       python -m benchmarks.uniform --count 100000

Our side is the whole command, with audit, tables and report. The baseline's clock covers only its models and their
solving. Where several solvers are named, each gets the full time and the best count stands. HiGHS and CBC use
one core each, so they run side by side; CP-SAT and our side each have the machine alone.
"""

import json
import os
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from ortools.sat.python import cp_model
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array, vstack

from ata.solvers import Budget, Milp, Stop, solve_milp
from ata.solvers.cpsat import to_cp_model
from benchmarks.measure import command, header, row

LENGTH, D = 25, 1.7
WINDOWS = {-2: (2.0, 2.4), -1: (3.2, 3.6), 0: (3.2, 3.6), 1: (3.2, 3.6), 2: (2.0, 2.4)}


def bank(size: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng([seed, size])
    a, b = (2 ** random.standard_normal(size)).round(4), random.standard_normal(size).round(4)
    return pd.DataFrame({"item_id": [f"q{k + 1}" for k in range(size)], "a": a, "b": b})


def spec(overlap: int) -> dict:
    return {
        "bank": {"items": "items.csv", "model": "2pl", "D": D},
        "forms": "max",
        "length": LENGTH,
        "cut": 0,
        "scale": {"slope": 100, "intercept": 500, "lowest": 200, "highest": 800},
        "reuse": {"max_overlap": overlap},
        "rules": [{"information": theta, "min": low, "max": high} for theta, (low, high) in WINDOWS.items()],
    }


def ours(items: pd.DataFrame, overlap: int, *options: object):
    with TemporaryDirectory() as folder:
        items.to_csv(Path(folder, "items.csv"), index=False)
        Path(folder, "spec.yaml").write_text(json.dumps(spec(overlap)))
        run = command("build", Path(folder, "spec.yaml"), "--out", Path(folder, "out"), *options)
        return run, json.loads(Path(folder, "out", "summary.json").read_text())


def highs(model: Milp, stop: Stop):
    rows, options = LinearConstraint(model.matrix, model.low, model.high), {"time_limit": stop.seconds_left}
    return milp(model.gain, constraints=rows, integrality=model.integer, bounds=Bounds(0, 1), options=options).x


def cbc(model: Milp, stop: Stop):
    return solve_milp(model, "cbc", Budget(stop)).values


def cpsat(model: Milp, stop: Stop):
    solver, built = cp_model.CpSolver(), to_cp_model(model, Stop(), 1e6)
    built.clear_objective()
    solver.parameters.max_time_in_seconds = max(stop.seconds_left, 0)
    solver.parameters.num_workers = 8
    found = solver.solve(built) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return np.array(list(solver.response_proto.solution)) if found else None


SOLVERS = {"highs": highs, "cbc": cbc, "cpsat": cpsat}


def baseline(items: pd.DataFrame, overlap: int, seconds: float, solver: str) -> tuple[int, float]:
    """The forms made, and the highest exposure."""
    slope, size = D * items["a"].to_numpy(), len(items)
    p = 1 / (1 + np.exp(-slope * (np.array(list(WINDOWS))[:, None] - items["b"].to_numpy())))
    matrix = csr_array(np.vstack([np.ones(size), slope**2 * p * (1 - p)]))
    low, high = np.array([(LENGTH, LENGTH), *WINDOWS.values()]).T
    zeros, each, none = np.zeros(size), np.arange(size), np.full(len(low), -1)
    model = Milp(matrix, low, high, zeros, zeros + 1, zeros, zeros == 0, 0 * each, each, none, none)
    stop, forms = Stop.after(seconds), []
    while not stop and (values := SOLVERS[solver](model, stop)) is not None:
        forms.append(csr_array(values.round()[None]))
        model = model.with_rows(forms[-1], overlap)
    return len(forms), vstack(forms).mean(axis=0).max() if forms else np.nan


def baselines(items: pd.DataFrame, overlap: int, seconds: float, solvers: list[str]) -> list[tuple[int, float]]:
    one, single = partial(baseline, items, overlap, seconds), [name for name in solvers if name != "cpsat"]
    with ProcessPoolExecutor(min(2, os.cpu_count()), get_context("spawn")) as processes:
        found = dict(zip(single, processes.map(one, single), strict=True))
    return [found.get(name) or one(name) for name in solvers]


def main() -> None:
    parser = ArgumentParser()
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--seed", type=int, default=11, help="of the banks; the search was tuned on 1 and 2")
    parser.add_argument("--banks", type=int, nargs="+", default=[500, 1000, 2000])
    parser.add_argument("--overlaps", type=int, nargs="+", default=[0, 5, 10])
    parser.add_argument("--solvers", nargs="*", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--count", type=int, help="time this many forms of the loosest case instead")
    asked = parser.parse_args()
    for overlap in (0, 10):  # so that both searches are compiled
        ours(bank(500, asked.seed), overlap, "--stop-at", 3)
    if asked.count:
        run, summary = ours(bank(max(asked.banks), asked.seed), max(asked.overlaps), "--stop-at", asked.count)
        header("Forms", "Seconds", "MB")
        row(f"{summary['objective']:,.0f}", f"{run.seconds:.1f}", f"{run.megabytes:.0f}")
        return
    figures = ["Forms", "Bound", "Ended by", "Seconds", "Exposure", "Times the floor"]
    header("Items", "Overlap", *figures, *asked.solvers, "Its exposure", "Ratio")
    for size in asked.banks:
        for overlap in asked.overlaps:
            items = bank(size, asked.seed)
            run, summary = ours(items, overlap, "--time-limit", asked.seconds)
            forms, exposure = summary["uniform"]["forms"], summary["uniform"]["exposure"]
            theirs = baselines(items, overlap, max(asked.seconds, run.seconds), asked.solvers)
            best, highest = max(theirs, default=(0, np.nan))
            bound = f"{summary['bound']:.3g}" if summary["bound"] else ""
            cells = [f"{forms:,}", bound, summary["stopped_by"], f"{run.seconds:.1f}", f"{exposure['highest']:.1%}"]
            cells += [f"{exposure['highest'] / exposure['floor']:.2f}", *(count for count, _ in theirs)]
            row(size, overlap, *cells, f"{highest:.0%}", f"{forms / best:,.1f}" if best else "")


if __name__ == "__main__":
    main()
