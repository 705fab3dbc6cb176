"""Usage: python -m benchmarks.features [--times 1 10] [--seed N] [NAME ...]

A feature is a function of a scratch folder, the multiple of the usual size and a seed, which returns a Trial.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.features import forms, scores
from benchmarks.measure import command, header, row

FEATURES = forms.FEATURES | scores.FEATURES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FEATURES))
    parser.add_argument("--times", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    # A command's peak memory starts from its parent's, so a small process starts them all.
    starter = ProcessPoolExecutor(1, get_context("spawn"))
    header("Feature", "Size", "Command, s", "From Python, s", "MB")
    for name in arguments.names:
        for times in arguments.times:
            with TemporaryDirectory() as folder:
                trial = FEATURES[name](Path(folder), times, arguments.seed)
                whole = starter.submit(command, *trial.words).result()
                if whole.status != trial.status:
                    raise SystemExit(f"ata {' '.join(map(str, trial.words))} ended with status {whole.status}")
                started = time.monotonic()
                trial.call()
                seconds = time.monotonic() - started
            row(name, trial.size, f"{whole.seconds:.1f}", f"{seconds:.2f}", f"{whole.megabytes:.0f}")


main()
