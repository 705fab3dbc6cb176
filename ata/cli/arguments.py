"""The command line's grammar. It imports nothing slow, so that help comes at once."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="ata",
        description="Formwright: assemble parallel test forms, each with its raw-to-scale table.",
        epilog="Exit status: 0 done; 1 rules broken or proved impossible; 2 bad input; 3 nothing found in time.",
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, does: str, **paths: str) -> ArgumentParser:
        own = commands.add_parser(name, help=does, description=does.capitalize() + ".")
        for path, meaning in paths.items():
            own.add_argument(path, type=Path, metavar=path.upper(), help=meaning)
        return own

    def writes(own: ArgumentParser, metavar: str, meaning: str, required: bool = True) -> None:
        own.add_argument("--out", type=Path, required=required, metavar=metavar, help=meaning)
        own.add_argument("--force", action="store_true", help="replace what is already there")

    def reads_items(own: ArgumentParser) -> None:
        own.add_argument(
            "--model", help="for a file with no model column: rasch, 1pl, 2pl, 3pl, pcm, gpcm, 2ppc or grm"
        )
        own.add_argument("--D", type=_number, help="the scaling constant of the slopes, usually 1 or 1.7")
        own.add_argument("--sheet", help="the workbook's sheet, if several hold items")

    spec = "the spec, a YAML file"
    build = command("build", "assemble, audit and preequate the forms of a spec", spec=spec)
    writes(build, "DIR", "the folder for the forms, tables and report")
    build.add_argument("--solver", choices=["cbc", "cpsat"], help="the MILP solver (default cbc)")
    build.add_argument("--exact", action="store_true", help="hand the whole MILP to the solver")
    build.add_argument("--time-limit", type=_number, metavar="S", help="seconds for the whole command (default 120)")
    build.add_argument("--gap", type=_number, metavar="G", help="stop within this share of the bound (default 0.002)")
    build.add_argument("--stop-at", type=_number, metavar="V", help="stop when the objective reaches this value")
    build.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same forms (default 0)")

    check = command("check", "audit and preequate forms made elsewhere", spec=spec, forms="a table of form and item_id")
    writes(check, "DIR", "the folder for the audit, tables and report")

    table = command("table", "print one form's score table as CSV", items="the form's items")
    reads_items(table)
    table.add_argument(
        "--cut",
        type=_cut,
        action="append",
        metavar="[NAME=]T",
        help="a cut's theta; repeat it, with names, for several",
    )
    table.add_argument("--method", choices=["tcc", "wle", "eap"], help="how theta is found (default tcc)")
    table.add_argument("--raw-cut", choices=["at_or_above", "nearest", "round_down"], help="default at_or_above")
    table.add_argument("--weights", metavar="COLUMN", help="the column of integer item weights")
    table.add_argument(
        "--metric",
        type=_numbers,
        metavar="SLOPE,INTERCEPT",
        help="the reporting scale that parameters and cuts are on",
    )
    table.add_argument("--scale", type=_numbers, metavar="SLOPE,INTERCEPT", help="report slope × theta + intercept")
    table.add_argument(
        "--through",
        type=_numbers,
        action="append",
        metavar="THETA,SCORE",
        help="a point of the scale; repeat it (write --through=-1,300)",
    )
    table.add_argument("--lowest", type=int, help="the lowest scale score")
    table.add_argument("--highest", type=int, help="the highest scale score")
    table.add_argument("--pin-ends", action="store_true", help="report those for a zero and a perfect score")
    table.add_argument("--prior", type=_numbers, metavar="MEAN,SD", help="for eap, in theta (default 0,1)")
    table.add_argument(
        "--quadrature",
        type=_numbers,
        metavar="LOW,HIGH,POINTS",
        help="for eap, in theta (write --quadrature=-4,4,81)",
    )

    command(
        "verify",
        "confirm that a folder's forms and tables still belong together",
        dir="a folder that build or check wrote",
    )

    init = command("init", "write a commented starter spec from a bank's own columns", bank="the item file")
    reads_items(init)
    writes(init, "SPEC", "the file to write (default: standard output)", required=False)

    writes(
        command("model", "write the whole MILP for another solver", spec=spec),
        "FILE",
        "ending in .mps or .lp",
    )
    return top


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ArgumentTypeError(f"{text!r} is not a number; write it like 1.5")
    return value


def _numbers(text: str) -> list[float]:
    return [_number(part) for part in text.split(",")]


def _cut(text: str) -> tuple[str, float]:
    name, _, theta = text.rpartition("=")
    return name or "cut", _number(theta)
