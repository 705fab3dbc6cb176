"""Kills, full disks and rival runs; and input that is damaged or too large."""

import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from zipfile import ZipFile

import pytest
from xlsxwriter import Workbook

import ata
from ata.files import folder
from ata.files.tables import read_table
from equating import InputError
from tests.samples import BANK, SPEC

NAMES = ("summary.json", "forms.csv", "tables.csv")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def outputs(mark):
    return dict.fromkeys(NAMES, b'"formwright" ' + mark * 1000)


def held(path):
    return {name: (path / name).read_bytes() for name in NAMES if (path / name).exists()}


KILLED = """
import os, signal, sys
from pathlib import Path
from ata.files.folder import publish

def run(root, last):
    calls = iter(range(999))
    def hook(event, _):
        if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir") and next(calls) == last:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)
    publish(root, dict.fromkeys(sys.argv[2:], b'"formwright" ' + b"new" * 1000), force=True)

for root in Path(sys.argv[1]).iterdir():
    if not os.fork():
        run(root, int(root.name))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@posix
def test_a_kill_at_any_step_leaves_one_whole_set_of_outputs(tmp_path):
    for step in range(40):
        folder.publish(tmp_path / str(step), outputs(b"old"), force=False)
    words = [sys.executable, "-c", KILLED, tmp_path, *NAMES]
    ended = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
    assert set(map(int, ended)) == {-signal.SIGKILL, 0}  # so every step was tried
    for path in tmp_path.iterdir():
        if "summary.json" in held(path):
            assert held(path) in (outputs(b"old"), outputs(b"new"))
        else:
            assert held(path / ".formwright-earlier") == outputs(b"old")
            with pytest.raises(InputError, match="was killed"):
                folder.publish(path, outputs(b"next"), force=True)


@pytest.mark.parametrize("failing", range(6))
def test_a_full_disk_leaves_the_earlier_outputs_as_they_were(tmp_path, monkeypatch, failing):
    folder.publish(tmp_path, outputs(b"old"), force=False)
    calls = count()

    def filling(write):
        def fail(*arguments):
            write(*arguments)
            if next(calls) >= failing:
                raise OSError(28, "No space left on device")

        return fail

    monkeypatch.setattr(os, "fsync", filling(os.fsync))
    monkeypatch.setattr(shutil, "copy2", filling(shutil.copy2))
    with pytest.raises(InputError, match="is as it was: No space"):
        folder.publish(tmp_path, outputs(b"new"), force=True)
    with pytest.raises(InputError, match="No space"):
        folder.write_new(tmp_path / "forms.csv", b"new", force=True)
    assert held(tmp_path) == outputs(b"old") and len(list(tmp_path.iterdir())) == len(NAMES)


@pytest.mark.parametrize("force", [False, True])
def test_runs_into_one_folder_never_mix(tmp_path, force):
    def run(path, mark):
        with suppress(InputError):
            folder.publish(path, outputs(mark), force)
            return mark

    for trial in range(10):
        (path := tmp_path / str(trial)).mkdir()
        with ThreadPoolExecutor(4) as threads:
            done = list(filter(None, threads.map(run, [path] * 4, [b"a", b"b", b"c", b"d"])))
        assert held(path) in map(outputs, done) and (force or len(done) == 1)


def test_an_error_cell_in_an_open_document_sheet_is_not_blank(tmp_path):
    def row(*cells):
        inner = "".join(f"<table:table-cell {own}><text:p>{text}</text:p></table:table-cell>" for own, text in cells)
        return f"<table:table-row>{inner}</table:table-row>"

    text = 'office:value-type="string"'
    error = f'table:formula="of:=1/0" {text} office:string-value="" calcext:value-type="error"'
    rows = row((text, "item_id"), (text, "b2")) + row((text, "A"), (error, "#DIV/0!"))
    with ZipFile(path := tmp_path / "bank.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml", f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
        )
    with pytest.raises(InputError, match="row 2: b2 is '#DIV/0!'"):
        read_table(path).numbers("b2")


def workbook(path, *stray):
    with Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["item_id", 1, 2])
        for cell in stray:
            sheet.write(cell, "x")
    return path


def test_a_stray_cell_in_the_far_corner_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="stray cell"):
        read_table(workbook(tmp_path / "bank.xlsx", "XFD1048576"))


ALIASES = "a0: &a0 x\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]\n" for k in range(12))


@pytest.mark.parametrize(
    ("spec", "lines", "message"),
    [
        (SPEC, 5_000_000, "more than 5,000,000 lines"),
        (SPEC.replace("forms: 2", "forms: 2001"), 0, "forms is .*2000"),
        (SPEC.replace("length: 4", "length: 5001"), 0, "length is .*5000"),
        (SPEC + ALIASES, 0, "more than 200,000 values"),
    ],
    ids=["bank", "forms", "length", "aliases"],
)
def test_what_is_beyond_a_limit_is_refused(project, spec, lines, message):
    with pytest.raises(InputError, match=message):
        ata.build(project(spec, BANK + "\n" * lines))


def test_a_damaged_workbook_gives_a_result_or_a_clear_error(tmp_path):
    draw, whole, outcomes = random.Random(0), workbook(tmp_path / "bank.xlsx").read_bytes(), set()
    for _ in range(300):
        k = draw.randrange(len(whole))
        (tmp_path / "bank.xlsx").write_bytes(whole[:k] + draw.randbytes(2) + whole[k + 2 :])
        try:
            outcomes.add(tuple(read_table(tmp_path / "bank.xlsx").text("item_id")))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {("1", "2"), "refused"}
