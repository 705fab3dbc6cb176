"""What compiling adds to the first build on a machine. Usage: python -m benchmarks.first_build"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import command, header, row

EXAMPLES = {"licensure": [], "reading": [], "uniform": ["--stop-at", 1000]}


def main() -> None:
    header("Example", "First build, s", "Second, s", "Difference")
    for name, options in EXAMPLES.items():
        with TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"], spec = folder, Path(__file__).parents[1] / "examples" / name / "spec.yaml"
            first, second = (
                command("build", spec, "--out", Path(folder, out), *options) for out in ("first", "second")
            )
        assert first.status == second.status == 0
        row(name, *(f"{seconds:.1f}" for seconds in (first.seconds, second.seconds, first.seconds - second.seconds)))


if __name__ == "__main__":
    main()
