"""Each command is a thin call of a public function."""

import shutil
import sys
import time
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

import ata
from ata.files.folder import REPORT, check_writable, write_new
from ata.files.tables import csv_text
from equating import Conventions, InputError, Metric, Scale

if TYPE_CHECKING:
    from ata.assembly import Assembly

DONE, BROKEN, BAD_INPUT, NOT_FOUND = 0, 1, 2, 3
_EXITS = {"infeasible": BROKEN, "rules_broken": BROKEN, "unknown": NOT_FOUND}
_LISTED = 10


def run(arguments: Namespace) -> int:
    commands = {
        "build": _build,
        "check": _check,
        "table": _table,
        "verify": _verify,
        "init": _init,
        "model": _model,
    }
    try:
        return commands[arguments.command](arguments)
    except InputError as error:
        problems = error.problems
    except ValidationError as error:
        problems = [
            " ".join(
                [
                    *(f"--{key}".replace("_", "-") + ":" for key in fault["loc"][:1]),
                    fault["msg"].removeprefix("Value error, "),
                ]
            )
            for fault in error.errors()
        ]
    _say(*(f"error: {problem}" for problem in problems))
    return BAD_INPUT


def _build(arguments: Namespace) -> int:
    options = ata.Options(**_given(arguments, "solver", "exact", "time_limit", "gap", "stop_at", "seed"))
    check_writable(arguments.out, arguments.force)
    progress = _ProgressLine(arguments.started)
    try:
        result = ata.build(arguments.spec, options, progress=progress, started=arguments.started)
    finally:
        progress.clear()
    return _finish(result, arguments)


def _check(arguments: Namespace) -> int:
    check_writable(arguments.out, arguments.force)
    return _finish(ata.check(arguments.spec, arguments.forms), arguments)


def _finish(result: "ata.Result", arguments: Namespace) -> int:
    from ata.solvers import Stop
    from ata.workflows.build import stop_on_ctrl_c

    with stop_on_ctrl_c(Stop()):  # one Ctrl-C must not cost the forms that have been found
        written = ata.write(result, arguments.out, force=arguments.force)
    _say(result.verdict, result.quality, *result.summary.notes)
    for heading, lines in result.summary.diagnosis.sections() if result.summary.diagnosis else ():
        _say(heading, *(f"  {line}" for line in lines))
    if result.status == "rules_broken":
        broken = result.audit[~result.audit["met"]].drop(columns="met").head(_LISTED)
        _say(*broken.to_string(index=False, na_rep="", float_format="{:g}".format).splitlines())
    seconds = time.monotonic() - arguments.started
    _say(
        f"See {arguments.out / REPORT} ({seconds:.1f} s)."
        if written
        else f"The forms in {arguments.out} are left as they were."
    )
    return _EXITS.get(result.status, DONE)


def _table(arguments: Namespace) -> int:
    def named(option: str, *names: str) -> dict[str, Any]:
        values = getattr(arguments, option)
        if values and len(values) != len(names):
            raise InputError(f"--{option} takes {','.join(names).upper()}")
        return dict(zip(names, values or (), strict=False))

    cuts = dict(arguments.cut or ())
    if len(set(cuts.values())) < len(arguments.cut or ()):
        raise InputError("give each --cut its own name and theta, as in --cut Basic=-0.9 --cut Proficient=0.1")
    metric = named("metric", "slope", "intercept")
    if metric and (arguments.scale or arguments.through):
        raise InputError("--metric is also the scale that is reported; for another, use a spec and ata check")
    scale = (named("scale", "slope", "intercept") or metric) | _given(
        arguments, "through", "lowest", "highest", "pin_ends"
    )
    eap = {
        "prior": named("prior", "mean", "sd"),
        "quadrature": named("quadrature", "lowest", "highest", "points"),
    }
    frame = ata.table(
        arguments.items,
        cut=cuts,
        scale=Scale(**scale) if scale else None,
        conventions=Conventions(
            **_given(arguments, "method", "raw_cut"), **{key: value for key, value in eap.items() if value}
        ),
        metric=Metric(**metric) if metric else None,
        **_given(arguments, "model", "D", "weights", "sheet"),
    )
    sys.stdout.write(csv_text(frame))
    return DONE


def _verify(arguments: Namespace) -> int:
    faults = ata.verify(arguments.dir)
    _say(*faults or [f"The forms and tables in {arguments.dir} belong together."])
    return BROKEN if faults else DONE


def _init(arguments: Namespace) -> int:
    out = arguments.out
    text = ata.starter_spec(arguments.bank, out.parent if out else ".", **_given(arguments, "model", "D", "sheet"))
    if out:
        write_new(out, text.encode(), arguments.force)
        _say(f"Wrote {out}. Edit it, then run ata build.")
    else:
        sys.stdout.write(text)
    return DONE


def _model(arguments: Namespace) -> int:
    ata.write_model(arguments.spec, arguments.out, force=arguments.force)
    _say(f"Wrote {arguments.out}, which minimises minus the information, and its list of variables beside it.")
    return DONE


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None and value is not False}


def _say(*lines: str) -> None:
    """Messages quote users' text, which must not reach the terminal as control codes."""
    for line in filter(None, lines):
        print("".join(char if char.isprintable() else repr(char)[1:-1] for char in line), file=sys.stderr)


class _ProgressLine:
    """One line that rewrites itself, on a terminal only."""

    def __init__(self, started: float) -> None:
        self.started, self.shown_at, self.activity, self.width = started, 0.0, "", 0

    def __call__(self, activity: str, state: "Assembly") -> None:
        now = time.monotonic()
        if not sys.stderr.isatty() or (activity == self.activity and now - self.shown_at < 0.1):
            return
        self.shown_at, self.activity = now, activity
        figures = (("best {:.3f}", state.objective), ("bound {:.3f}", state.bound), ("gap {:.2%}", state.gap))
        parts = [
            f"{now - self.started:.1f} s",
            activity,
            *(text.format(x) for text, x in figures if x is not None),
        ]
        self._show(" | ".join(parts + ["Ctrl-C keeps these"] * (state.objective is not None)))

    def clear(self) -> None:
        if self.width:
            self._show("")

    def _show(self, text: str) -> None:
        text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:{self.width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self.width = len(text)
