"""`ata build` beside the textbook model on CBC, CP-SAT and HiGHS, in one run. Needs Linux or macOS.

Usage: python -m benchmarks.assembly [--cases FOLDER] [--no-peers] [NAME ...]

With no folder it generates the simulated cases of cases.py, and the target is what the default run reaches
(or, where that stalls, 1% less). A folder holds a spec for each case and a README whose table gives each Reach.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cases import CASES, write_case
from benchmarks.measure import command, header, row

PEERS = ("cbc", "cpsat", "highs")
MARGIN = 10  # a peer that has not arrived after this many times our time is stopped
SETUP = 60  # seconds that a peer may take to build its model, which are not counted


def build(spec: Path, *options: object) -> dict:
    """The whole command's summary, wall time and peak memory."""
    with TemporaryDirectory() as out:
        run = command("build", spec, "--out", out, *options)
        return json.loads(Path(out, "summary.json").read_text()) | {"seconds": run.seconds, "megabytes": run.megabytes}


def peer(spec: Path, name: str, target: float, gap: float, seconds: float) -> tuple[float | None, str]:
    """Seconds to the target, if it is reached, and what happened in words."""
    words = [sys.executable, "-m", "benchmarks.peer", spec, name, str(gap), str(seconds)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:

        def kill() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        def watch(delay: float) -> threading.Timer:
            timer = threading.Timer(delay, kill)
            timer.start()
            return timer

        timer, outcome = watch(SETUP), "model not built"
        try:
            for event in (json.loads(line) for line in process.stdout if line.startswith("{")):
                if event.get("too_large"):
                    return None, "model too large"
                if event.get("started"):
                    timer.cancel()
                    timer, outcome = watch(seconds + 2), "none"
                elif event["objective"] >= target:
                    return event["seconds"], f"{event['seconds']:.1f} s"
                else:
                    outcome = f"{event['objective']:.2f}"
            return None, outcome
        finally:
            timer.cancel()
            kill()


def measure(name: str, spec: Path, reach: float | None, with_peers: bool, generated: bool) -> list[str]:
    default = build(spec)
    cells = [name, f"{default['seconds']:.1f}", default["status"]]
    if default["objective"] is None:
        return cells
    cells += [f"{default['objective']:.3f}", f"{default['gap']:.2%}", f"{default['megabytes']:.0f}"]
    if generated:
        reach = min(default["bound"] * 0.998, default["objective"] * (0.99 if default["status"] == "feasible" else 1))
    if reach is None:
        return cells
    ours = build(spec, "--stop-at", reach)
    arrived = ours["objective"] is not None and ours["objective"] >= reach
    cells += [f"{reach:.2f}", f"{ours['seconds']:.1f}" if arrived else "not reached"]
    if len(default["forms"]) == 1:
        exact = [build(spec, "--stop-at", reach, "--exact", "--solver", solver)["seconds"] for solver in PEERS[:2]]
        return [
            *cells,
            *(f"`--exact` {seconds:.1f} s" for seconds in exact),
            "",
            f"{min(exact) / ours['seconds']:.1f}×",
        ]
    if not with_peers or not arrived:
        return cells
    results = [peer(spec, name, reach, 1 - reach / default["bound"], MARGIN * ours["seconds"]) for name in PEERS]
    if all(words == "model too large" for _, words in results):
        return [*cells, *(words for _, words in results), "not measured"]
    fastest = min((seconds for seconds, _ in results if seconds is not None), default=None)
    return [
        *cells,
        *(words for _, words in results),
        f"{fastest / ours['seconds']:.1f}×" if fastest else f"over {MARGIN}×",
    ]


def listed(folder: Path) -> dict[str, float | None]:
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in (folder / "README.md").read_text().splitlines()]
    return {
        cells[0]: float(cells[4]) if cells[4][0].isdigit() else None
        for cells in rows
        if len(cells) > 4 and (folder / cells[0] / "spec.yaml").exists()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    reaches = listed(arguments.cases) if arguments.cases else dict.fromkeys(CASES)
    names = [
        "Case",
        "Default, s",
        "Status",
        "Objective",
        "Gap",
        "MB",
        "Target",
        "To target, s",
        "CBC",
        "CP-SAT",
        "HiGHS",
        "Lead",
    ]
    header(*names)
    with TemporaryDirectory() as scratch:
        build(write_case(CASES["five-forms"], Path(scratch, "warm-up")))  # compiles the search, if need be
        for name in arguments.names or reaches:
            spec = (
                arguments.cases / name / "spec.yaml"
                if arguments.cases
                else write_case(CASES[name], Path(scratch, name))
            )
            cells = measure(name, spec, reaches[name], not arguments.no_peers, not arguments.cases)
            row(*cells, *[""] * (len(names) - len(cells)))


if __name__ == "__main__":
    main()
