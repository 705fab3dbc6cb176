"""A command does not wait for libraries that it has no use for."""

import subprocess
import sys

import pytest

import ata

RUN = """
import sys
from ata.cli import main
try:
    assert main(sys.argv[1:]) == 0
finally:
    print("\\n", *sys.modules)
"""
OF_BUILDS = {"numba", "ortools", "pulp"}
OF_SPECS = OF_BUILDS | {"jinja2", "lark", "ruamel", "scipy", "xlsxwriter"}


@pytest.mark.parametrize(
    ("words", "unused"),
    [
        ("--help", OF_SPECS | {"numpy", "pydantic"}),
        ("table form.csv --model rasch", OF_SPECS),
        ("init form.csv", OF_SPECS),
        ("verify out", OF_SPECS),
        ("replace out --item 1 --drop --reason flawed", OF_BUILDS),
    ],
)
def test_imports(tmp_path, words, unused):
    form = tmp_path / "form.csv"
    form.write_text("form,item_id,b\n" + "".join(f"A,{k},{k / 4 - 1}\n" for k in range(9)))
    spec = {"bank": {"model": "rasch"}, "length": 9, "cut": 0}
    ata.write(ata.check(spec, form, items=form), tmp_path / "out")
    run = subprocess.run([sys.executable, "-c", RUN, *words.split()], cwd=tmp_path, capture_output=True, check=True)
    loaded = set(run.stdout.decode().splitlines()[-1].split())
    assert "ata.cli" in loaded
    assert not unused & loaded
