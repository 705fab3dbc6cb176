"""Checks the commands, options, names and paths in a page's running text, where they may be only partly given."""

import argparse
import ast
import inspect
import re
import shlex
import sys
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

from ata.cli import parser
from tests.conftest import ROOT

_NAME = re.compile(r"(ata|equating|constraints)(\.[A-Za-z_]\w*)+(?<!\.py)(?=\(|$)")
_PATH = re.compile(r"(?<![\w/.])(?:\.ci|benchmarks|docs|examples|tests)/[\w./-]*")
_top = cache(parser)


def check(span, page):
    for path in _PATH.findall(span):
        assert (ROOT / path).exists(), f"there is no {path}"
    words = re.sub(r"[\[\]]", "", span).split() or [""]
    if name := _NAME.match(span):
        resolve_name(name[0])
    elif words[:3] == ["python", "-m", "ata"]:
        check(" ".join(words[2:]), page)
    elif words[0] == "python" and words[1:]:
        starts(shlex.split(span)[1:])
    elif words[0] == "ata":
        command, words = _top(), words[1:]
        while words and _commands(command) and not words[0].isupper() and not words[0].startswith("-"):
            assert words[0] in _commands(command), f"{command.prog} has no command {words[0]}"
            command = _commands(command)[words.pop(0)]
        _check_options(words, _options(command))
    elif re.match(r"--\w", span):
        of_scripts = "".join(map(_source, set(re.findall(r"python -m (benchmarks[\w.]+)", "\n".join(page.spans)))))
        if f'"{words[0]}"' not in of_scripts:
            _check_options(words, _options(_top()))


def _commands(command):
    return next((own.choices for own in command._actions if isinstance(own, argparse._SubParsersAction)), {})


def _options(command):
    return command._actions + [action for own in _commands(command).values() for action in _options(own)]


def _check_options(words, known):
    """Values in capitals stand for the reader's own."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for option, value in zip(words, [*words, ""][1:], strict=True):
        if option.startswith("--"):
            actions = [action for action in known if option in action.option_strings]
            assert actions, f"there is no option {option}"
            if value[:1].islower() and all(action.choices for action in actions):
                choices = {choice for action in actions for choice in action.choices}
                assert set(value.split("|")) <= choices, f"{option} does not take {value}"


def script(words):
    """The file that `python WORDS` runs here, and its arguments."""
    if words[0] != "-m":
        return Path(words[0]), words[1:]
    return _file(words[1], Path()), words[2:]


def _file(module, folder):
    path = folder.joinpath(*module.split("."))
    return path / "__main__.py" if path.is_dir() else path.with_suffix(".py")


def _source(module):
    return _file(module, ROOT).read_text(encoding="utf-8")


class _Started(Exception):
    pass


def starts(words):
    """Runs a script until it has parsed its arguments or, if it has no parser, up to its first piece of work.

    One without a main guard is only compiled and given its imports.
    """
    path, arguments = script(words)
    source = (ROOT / path).read_text(encoding="utf-8")
    body, parse = ast.parse(source).body, argparse.ArgumentParser.parse_args
    guard = body.pop().body if "__name__ == '__main__'" in ast.unparse(body[-1]) else None
    names = {"__name__": __name__, "__file__": str(ROOT / path)}

    def run(statements):
        exec(compile(ast.Module(statements, []), ROOT / path, "exec"), names)

    def stop(*_, **__):
        raise _Started

    if guard is None:
        return run([own for own in body if isinstance(own, ast.Import | ast.ImportFrom)])
    run(body)
    if "parse_args" not in source:
        names |= {name: stop for name, own in names.items() if inspect.isfunction(own)}
    with (
        patch.object(sys, "argv", [str(path), *arguments]),
        patch.object(argparse.ArgumentParser, "parse_args", lambda *given: stop(parse(*given))),
    ):
        try:
            run(guard)
        except _Started:
            return None
    raise AssertionError(f"{path} did nothing")
