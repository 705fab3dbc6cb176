"""Time and memory of whole commands, and Markdown tables. Needs Linux or macOS."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    status: int


def python(*words: object, cwd: object = None) -> Run:
    """A new interpreter's wall time, peak memory and exit status."""
    # A process inherits its parent's peak memory, so a small one stands between.
    printed = subprocess.check_output([sys.executable, "-S", __file__, *map(str, words)], cwd=cwd)
    return Run(*json.loads(printed))


def command(*words: object, cwd: object = None) -> Run:
    return python("-m", "ata", *words, cwd=cwd)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


if __name__ == "__main__":
    started, quiet = time.monotonic(), subprocess.DEVNULL
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=quiet, stderr=quiet).pid, 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([time.monotonic() - started, megabytes, os.waitstatus_to_exitcode(status)]))
