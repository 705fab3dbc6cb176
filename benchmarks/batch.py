"""A batch against separate commands, its resumption, and Dask on loopback.

Usage: python -m benchmarks.batch DIR [JOBS]
"""

import sys
from pathlib import Path

from benchmarks.measure import command, header, row
from tests.cluster import cluster

SPEC = Path(__file__).parent.parent / "examples/batch/spec.yaml"
SEPARATE = 4  # builds that are timed


def main(folder: Path, jobs: int) -> None:
    def timed(title: str, out: str, *more: object) -> None:
        run = command("batch", SPEC, "--out", folder / out, "--vary", f"seed={','.join(map(str, range(jobs)))}", *more)
        assert run.status == 0
        row(title, jobs, f"{run.seconds:.1f}", f"{run.seconds / jobs:.3f}")

    folder.mkdir(parents=True)
    command("build", SPEC, "--out", folder / "compiled")
    header("How", "Jobs", "Seconds", "For each job")
    seconds = sum(command("build", SPEC, "--out", folder / f"jobs/{k}", "--seed", k).seconds for k in range(SEPARATE))
    row("Separate commands", SEPARATE, f"{seconds:.1f}", f"{seconds / SEPARATE:.3f}")
    timed("One worker", "one", "--workers", 1)
    timed("Two workers", "two", "--workers", 2)
    timed("Resumed, with nothing to do", "two")
    with cluster(folder / "cluster", "first", "second") as running:
        timed("Dask, two new workers", "dask", "--scheduler", running.address)
        timed("Dask, the same workers again", "again", "--scheduler", running.address)
    for k in range(jobs):
        folders = [folder / out / f"jobs/batch_seed-{k}" for out in ("one", "two", "dask", "again")]
        folders += [folder / f"jobs/{k}"] * (k < SEPARATE)
        assert len({(own / "forms.csv").read_bytes() + (own / "tables.csv").read_bytes() for own in folders}) == 1
    print("\nEvery way gave the same forms and tables.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 24)
