"""Assemble, audit, preequate."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ata.assembly import Options, Progress, assemble
from ata.files.folder import check_new, write_new
from ata.files.tables import TableSource, csv_text
from ata.solvers import Stop, formulate
from ata.workflows.diagnosis import diagnose
from ata.workflows.evaluate import evaluate, summarise
from ata.workflows.job import Job, SpecSource, load
from ata.workflows.result import Result
from constraints.problem import compile_problem
from equating import InputError
from equating.base import Ints

_SECONDS_PER_CELL = 3e-6  # to tabulate and write one cell of output


def build(
    spec: SpecSource,
    options: Options | None = None,
    *,
    items: TableSource | None = None,
    progress: Progress | None = None,
    started: float | None = None,
) -> Result:
    """Build the spec's forms. Ctrl-C and the time limit end the search and keep the best valid forms so far.

    `items` takes the place of the spec's item file. The time limit runs from `started`, on `time.monotonic()`.
    """
    options, started = options or Options(), started or time.monotonic()
    job = load(spec, items)
    problem = compile_problem(job.requirements)
    cells = job.spec.forms * job.spec.length * (len(job.bank.table.columns) + 15)
    stop = Stop(started + options.time_limit - min(0.5 + cells * _SECONDS_PER_CELL, options.time_limit / 3))
    with stop_on_ctrl_c(stop):
        assembly = assemble(problem, options, stop, progress)
        fields: dict[str, Any] = {
            "command": "build",
            "status": assembly.status,
            "bound": assembly.bound,
            "gap": assembly.gap,
            "stopped_by": assembly.stopped_by,
            "seed": options.seed,
            "options": options.model_dump(exclude={"seed"}),
        }
        if assembly.selection is None:
            if assembly.status == "infeasible":
                if progress:
                    progress("finding why it is impossible", assembly)
                fields["diagnosis"] = diagnose(job, options.solver, stop)
            else:
                fields["notes"] = ["Allow more time with --time-limit, or loosen the tightest rules."]
            return Result(summarise(job, started, objective=None, **fields))
        forms = {str(k + 1): _in_order(job, held) for k, held in enumerate(problem.items(assembly.selection))}
        result = evaluate(job, forms, started, **fields)
    if not result.audit["met"].all():
        broken = result.audit[~result.audit["met"]].head().to_string(index=False)
        raise AssertionError(f"the engine's forms failed the audit and were discarded; please report this:\n{broken}")
    return result


def write_model(
    spec: SpecSource, path: str | Path, *, items: TableSource | None = None, force: bool = False
) -> pd.DataFrame:
    """Write the whole MILP as `.mps` or `.lp`, and beside it the form and items of each variable, also returned."""
    from ata.solvers.cbc import model_file

    path = Path(path)
    if path.suffix.lower() not in (".mps", ".lp"):
        raise InputError(f"{path} must end in .mps or .lp")
    beside = path.with_name(f"{path.name}.variables.csv")
    check_new(beside, force)
    job = load(spec, items)
    problem = compile_problem(job.requirements)
    milp = formulate(problem)
    held = problem.units.items[milp.unit].tocoo()
    names = np.array(milp.names)[held.row]
    variables = pd.DataFrame({"variable": names, "form": milp.block[held.row] + 1, "item_id": job.bank.ids[held.col]})
    write_new(path, model_file(milp, lp=path.suffix.lower() == ".lp"), force)
    write_new(beside, csv_text(variables).encode("utf-8-sig"), force)
    return variables


@contextmanager
def stop_on_ctrl_c(stop: Stop) -> Iterator[None]:
    """The first Ctrl-C sets `stop`; a second one interrupts as usual."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def ask_to_stop(*_: object) -> None:
        stop.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, ask_to_stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _in_order(job: Job, held: Ints) -> Ints:
    """The bank's order, with each set together at its first item."""
    sets = job.requirements.sets[:, held].tocoo()
    first = np.full(sets.shape[0], len(held))
    np.minimum.at(first, sets.row, sets.col)
    place = np.arange(len(held))
    place[sets.col] = first[sets.row]
    return held[np.argsort(place, kind="stable")]
