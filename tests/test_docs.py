"""Every page of the manual is followed as written. tests/manual/reader.py says how each kind of block is run."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
from distributed import Client

import ata
from tests.cluster import cluster
from tests.conftest import ROOT
from tests.manual import mentions
from tests.manual.pages import Page
from tests.manual.reader import Reader

PAGES = sorted(path for pattern in ("*.md", "docs/**/*.md", "examples/**/README*") for path in ROOT.glob(pattern))
each_page = pytest.mark.parametrize("path", PAGES, ids=[path.relative_to(ROOT).as_posix() for path in PAGES])


class InThisProcess(ThreadPoolExecutor):
    """In place of a local worker, which takes seconds to start. tests/ata/test_batch.py has real ones."""

    def __init__(self, *_, **__):
        super().__init__(1)

    def shutdown(self, **_):
        super().shutdown()


@pytest.fixture
def reader(tmp_path, monkeypatch, capsys):
    """In a clone with nothing beside it. Whatever scheduler a page names, it gets the test's own, on loopback."""
    clone, connect = tmp_path / "clone", Client.__init__
    shutil.copytree(ROOT / "examples", clone / "examples", ignore=shutil.ignore_patterns("out", "__pycache__"))
    monkeypatch.chdir(clone)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr("ata.workers.local.ProcessPoolExecutor", InThisProcess)
    with ExitStack() as stack:
        ours = cache(lambda: stack.enter_context(cluster(tmp_path / "cluster", "one")).address)
        monkeypatch.setattr(Client, "__init__", lambda self, address, **more: connect(self, ours(), **more))
        yield Reader(clone, capsys)


@contextmanager
def at(place):
    try:
        yield
    except (Exception, SystemExit) as error:
        raise AssertionError(f"{place}: {error}") from error


def follow(page, reader):
    for block in page.blocks:
        with at(f"{page.path.name}, line {block.map[0] + 1}"):
            reader.follow(block)
    for summary in reader.clone.rglob("summary.json"):
        if summary.with_name("tables.csv").exists():
            assert ata.verify(summary.parent) == []


def check(page):
    assert page.dead_links() == []
    for span in dict.fromkeys(page.spans):
        with at(f"{page.path.name}, `{span}`"):
            mentions.check(span, page)


@each_page
def test_the_blocks_run(path, reader):
    follow(Page(path), reader)


@each_page
def test_the_links_lead_somewhere_and_what_is_named_exists(path):
    check(Page(path))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```r\nlibrary(mirt)\n```", "no way to run"),
        ("    ata --help", "no way to run"),
        ("- A list\n  ```sh\n  ls\n  ```", "no way to run ls"),
        ("```sh\nata interval 67 --reliability 0.9 --sd 5 > x.csv\n```", "needs a shell"),
        ("```sh\nata table absent.csv\n```", "ata table absent.csv"),
        ("```sh\nata interval 67 --reliability 0.9 --sd 5  # exits with 1\n```", "ata interval"),
        ("```sh\npip install '.[absent]'\n```", "absent"),
        ("```python\nprint(12)\n```\n```text\n2\n```", "printed"),
        ("```yaml\nlenght: 40\n```", "line 1"),
        ("```yaml\n# examples/batch/spec.yaml\nforms: 1\n```", "differs"),
        ("```csv\nx,y\n1,2\n```", "no way to read"),
        ("[a](absent.md)", "absent.md"),
        ("# Here\n[a](#here) [b](#there)", "#there"),
        ("`ata biuld SPEC`", "no command biuld"),
        ("`ata verify DIR [--gap G]`", "no option --gap"),
        ("`--solver cbc|gurobi`", "does not take"),
        ("`ata.absent`", "absent"),
        ("`examples/absent.csv`", "there is no"),
        ("`python -m benchmarks.assembly --absent`", "benchmarks.assembly"),
        ("`python -m benchmarks.linking absent`", "absent"),
    ],
)
def test_a_wrong_page_fails(tmp_path, reader, text, fault):
    (path := tmp_path / "page.md").write_text(text + "\n", encoding="utf-8")
    with pytest.raises(AssertionError, match=fault):
        check(Page(path))
        follow(Page(path), reader)


@pytest.mark.parametrize(("name", "options", "forms"), [("licensure", [], 4), ("reading", ["--gap", 0.06], 3)])
def test_the_examples_build_and_verify(ata_command, tmp_path, name, options, forms):
    assert ata_command("build", ROOT / "examples" / name / "spec.yaml", "--out", tmp_path, *options)[0] == 0
    assert ata.verify(tmp_path) == []
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<polyline") == 4 * forms
