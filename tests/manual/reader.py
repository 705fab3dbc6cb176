"""Follows one page's fenced blocks, in order, from the top of a fresh clone. A block that it cannot place fails.

sh      Each command is run, and must exit with 0 or with the N of a comment `# exits with N`.
python  Is run, with the names of the page's earlier Python.
text    Is a run of the lines that the block before it printed.
yaml    With a first line such as `# examples/formats/spec.yaml`, is that file. Otherwise it is saved in the example
        that the page last named, or in examples/licensure. It is then built, or given to the command that reads it.
        A few keys with no bank are added to a small spec.
csv     Is read as a bank, or as a blueprint for the licensure bank.
"""

import csv
import json
import os
import re
import runpy
import shlex
import sys
import tomllib
from importlib import import_module
from itertools import groupby
from unittest.mock import patch

from ruamel.yaml import YAML

from ata.cli import main
from tests.conftest import ROOT
from tests.manual.mentions import script, starts


class Reader:
    def __init__(self, clone, capsys):
        self.clone, self.capsys = clone, capsys
        self.example, self.names, self.printed = clone / "examples/licensure", {}, ""

    def follow(self, block):
        kinds = {"sh": self.shell, "python": self.python, "text": self.sample, "yaml": self.yaml, "csv": self.csv}
        assert block.info in kinds, f"no way to run a block marked {block.info!r}; use one of {', '.join(kinds)}"
        self.place = f"line-{block.map[0] + 1}"
        for name in re.findall(r"examples/\w+", block.content):
            self.example = self.clone / name
        try:
            kinds[block.info](block.content)
        finally:
            self.printed = "".join(self.capsys.readouterr())
            if sys.exception():
                sys.stderr.write(self.printed)  # for pytest's report

    def python(self, text):
        exec(text, self.names)

    def sample(self, text):
        assert "\n" + text in "\n" + self.printed, f"the block before it printed:\n{self.printed}"

    def shell(self, text):
        for line in text.replace("\\\n", "").splitlines():
            stated = re.search(r"#.*exits with (\d)", line)
            words = shlex.split(line, comments=True)
            unquoted = re.sub(r"'[^']*'|#.*|&&|^dask .*&$", "", line)
            assert not re.search(r"[$`*?~]|[|;<>&](?=([^\"]*\"[^\"]*\")*[^\"]*$)", unquoted), f"needs a shell: {line}"
            for joins, command in groupby(words, "&&".__eq__):
                if not joins:
                    assert self._command(*command) == (int(stated[1]) if stated else 0), line

    def _command(self, program, *words):
        match [program.removeprefix(".venv/bin/"), *words]:
            case ["ata", *rest] | ["python", "-m", "ata", *rest]:
                return main(rest)
            case ["cd", folder]:
                os.chdir(folder)
            case ["python3", "-m", "venv", _] | ["pip", "install", *_] | ["pytest", *_] as command:
                _check_against_ci(command)
            case ["python", "-m", module, *_] if module.startswith("benchmarks."):
                starts(words)
            case ["python", *_]:
                path, arguments = script(words)
                with patch.object(sys, "argv", [str(path), *arguments]):
                    runpy.run_path(str(path.resolve()), run_name="__main__")
            case ["dask", "scheduler" | "worker" as part, *rest, "&"]:  # the test starts its own, on a free port
                import_module(f"distributed.cli.dask_{part}").main.make_context(part, rest)
            case _:
                raise AssertionError(f"no way to run {shlex.join([program, *words])}")
        return 0

    def yaml(self, text):
        keys = YAML(typ="safe").load(text)
        if named := re.match(r"# (examples/\S+)\n", text):
            path = self.clone / named[1]
            assert keys == YAML(typ="safe").load(path), f"the block differs from {named[1]}"
        elif keys.keys() & {"bank", "from", "parts", "stem"}:
            path = self._saved(text, "yaml")
        else:
            lacking = (
                f"{key}: {json.dumps(value)}\n" for key, value in self._spec(length=40).items() if key not in keys
            )
            path = self._saved(text + "".join(lacking), "yaml")
        if "parts" in keys:
            assert main(["composite", str(path), str(path.with_name("scores.csv"))]) == 0
        elif "stem" in keys:
            assert main(["generate", str(path)]) == 0
        else:
            self._build(path, many=keys.get("forms") == "max")

    def csv(self, text):
        rows, path = list(csv.DictReader(text.splitlines())), self._saved(text, "csv")
        if "item_id" in rows[0]:
            assert main(["table", str(path), "--D", "1.7"]) == 0
            return
        assert "rule" in rows[0], "no way to read a table with neither item_id nor rule"
        spec = self._spec(blueprint=path.name)
        audit = (self._build(self._saved(json.dumps(spec), "yaml")) / "audit.csv").read_text(encoding="utf-8")
        assert len(audit.splitlines()) - 1 == sum(row.get("on") != "no" for row in rows)

    def _spec(self, **more):
        return {"bank": {"items": str(self.clone / "examples/licensure/items.csv"), "model": "rasch"}, "cut": 0, **more}

    def _saved(self, text, kind):
        (path := self.example / f"{self.place}.{kind}").write_text(text, encoding="utf-8")
        return path

    def _build(self, spec, many=False):
        out, enough = self.clone / "out" / self.place, ["--stop-at", "50"] if many else ["--gap", "0.02"]
        assert main(["build", str(spec), "--out", str(out), *enough]) == 0
        assert many or json.loads((out / "summary.json").read_bytes())["status"] in ("optimal", "within_gap")
        return out


def _check_against_ci(command):
    """.ci/run installs and tests in the same way, and a test cannot do so again."""
    lines = [shlex.split(line, comments=True) for line in (ROOT / ".ci/run").read_text().splitlines()]
    if command[0] != "pip":
        assert command[:3] in [line[:3] for line in lines], f".ci/run does not run {shlex.join(command)}"
        assert command[0] != "pytest" or command in lines, f".ci/run gives pytest other options than {command[1:]}"
        return
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

    def within(target):
        named = re.findall(r"\w+", target.partition("[")[2])
        inner = [within(own) for name in named for own in extras[name] if own.startswith("formwright[")]
        return set(named).union(*inner)

    (ours,) = (line[-1] for line in lines if line[:2] == ["pip", "install"])
    *options, target = command[2:]
    assert options in ([], ["-e"]) and target.partition("[")[0] == "." and within(target) <= within(ours)
