"""Time and memory of whole commands, and Markdown tables. Needs Linux or macOS."""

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
    started, quiet = time.monotonic(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *map(str, words)], stdout=quiet, stderr=quiet, cwd=cwd)
    _, status, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(time.monotonic() - started, megabytes, os.waitstatus_to_exitcode(status))


def command(*words: object, cwd: object = None) -> Run:
    return python("-m", "ata", *words, cwd=cwd)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")
