"""A real Dask scheduler and workers on loopback, each a process with a working directory of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.conftest import ROOT

_LOOPBACK = ["--host", "127.0.0.1", "--protocol", "tcp", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def hang(folder):
    (folder / "begun").touch()
    until((folder / "released").exists)


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = Path(folder), {}

    def start(self):
        file = self.folder / "scheduler.json"
        self._start("scheduler", "dask_scheduler", ["--port", "0", "--scheduler-file", file], ROOT)
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add(self, name, code=ROOT):
        """A worker, once it has joined. `code` is where its Formwright is."""
        words = [self.address, "--nthreads", "1", "--no-nanny", "--name", name, "--local-directory", "scratch"]
        self._start(name, "dask_worker", words, code)
        until(lambda: "Registered to" in (self.folder / name / "log").read_text())

    def kill(self, name):
        self.processes[name].kill()
        self.processes.pop(name).wait()

    def _start(self, name, program, words, code):
        (home := self.folder / name).mkdir(parents=True, exist_ok=True)
        environment = os.environ | {"PYTHONPATH": str(code), "TMPDIR": str(home), "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-m", f"distributed.cli.{program}", *map(str, words), *_LOOPBACK]
        with (home / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)


@contextmanager
def cluster(folder, *workers):
    own = Cluster(folder)
    try:
        own.start()
        for name in workers:
            own.add(name)
        yield own
    finally:
        for name in list(own.processes):
            own.kill(name)
