"""The examples and the manual's snippets run as written."""

import re
import shutil
from pathlib import Path

import pytest

import ata

ROOT = Path(__file__).parent.parent


def snippets(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize(("name", "options", "forms"), [("licensure", [], 4), ("reading", ["--gap", 0.06], 3)])
def test_the_examples_build_and_verify(ata_command, tmp_path, name, options, forms):
    assert ata_command("build", ROOT / "examples" / name / "spec.yaml", "--out", tmp_path, *options)[0] == 0
    assert ata.verify(tmp_path) == []
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<polyline") == 4 * forms


def test_the_spec_in_the_manual_builds(tmp_path):
    (tmp_path / "spec.yaml").write_text(snippets("spec.md", "yaml")[0], encoding="utf-8")
    result = ata.build(tmp_path / "spec.yaml", items=ROOT / "examples/licensure/items.csv")
    assert len({form.raw_cuts["cut"] for form in result.summary.forms}) == 1


def test_the_python_in_the_manual_runs(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for snippet in snippets("commands.md", "python"):
        exec(snippet, {})
    assert (tmp_path / "out/python/tables.csv").exists()
