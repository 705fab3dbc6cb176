import os
from pathlib import Path

import pytest

from ata.cli import main

ROOT = Path(__file__).parent.parent
# As the command does, and before numpy loads: idle BLAS threads would spin against the other pytest workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def shared():
    """Other people's data, which is kept outside the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "published").is_dir():
        pytest.skip("the shared reference data is not beside this checkout")
    return folder


@pytest.fixture
def ata_command(capsys):
    """Runs the command line in this process, and returns (exit status, stdout, stderr)."""

    def run(*words):
        capsys.readouterr()
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


@pytest.fixture
def project(tmp_path):
    """Writes a small bank and a spec for it, and returns the spec's path."""
    from tests.samples import BANK, SPEC

    def write(spec=SPEC, bank=BANK):
        (tmp_path / "items.csv").write_text(bank, encoding="utf-8")
        (tmp_path / "spec.yaml").write_text(spec, encoding="utf-8")
        return tmp_path / "spec.yaml"

    return write
