"""The options that the commands which read responses share, and the settings that they stand for."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ata
from ata.cli.options.grammar import given, named_numbers, number, numbers

if TYPE_CHECKING:
    from equating.calibration import Estimation

_FLAGS = ("p_value", "point_biserial", "distractor", "omits", "mean_square", "fit_p", "dif", "displacement")


def _names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _prior(text: str) -> list[float]:
    return [] if text == "none" else numbers(text)


def reads_responses(own: ArgumentParser) -> None:
    add = own.add_argument_group("reading responses").add_argument
    add("--person", metavar="COLUMN", help="the persons' ids, if not called person_id, candidate, id or the like")
    add("--ignore", action="append", metavar="NAME", help="a column or item to leave out; repeat it for several")
    add("--omit", action="append", metavar="CODE", help="a code for an item that was given and not answered")
    add("--not-given", action="append", metavar="CODE", help="a code that means the same as a blank or NA")
    add("--omitted", choices=["wrong", "ignored"], help="how an omit counts (default wrong)")
    add("--options", type=_names, metavar="A,B,…", help="all that keyed items offer (default: the range of the keys)")
    add("--scored", action="store_true", help="the cells are scores already, so apply no key")
    add("--lowest-score", type=int, metavar="N", help="if scores start at 1 (default 0)")
    add("--responses-sheet", metavar="SHEET", help="the workbook's sheet of responses")


def seats(own: ArgumentParser) -> None:
    own.add_argument("--form", help="the form that everyone took (default: the column form, or the items answered)")
    own.add_argument("--blank-is-omit", action="store_true", help="a blank on a scored item of the form is an omit")


def estimates(own: ArgumentParser) -> None:
    own.add_argument("--key", type=Path, metavar="FILE", help="item_id with any of key, model, points and specific")
    own.add_argument("--group", metavar="COLUMN", help="the populations, each with its own mean and SD")
    add = own.add_argument_group("estimation").add_argument
    add("--method", choices=["mml", "jml", "cml"], help="default mml; the others are for rasch and pcm")
    add("--fewest", type=int, metavar="N", help="the responses that an item needs (default 30)")
    add("--slope-prior", type=_prior, metavar="MEAN,SD", help="3pl: of log(D·a), or none (default 0,0.5)")
    add("--guessing-prior", type=_prior, metavar="MEAN,SD", help="3pl: of logit c, or none (default -1.4,0.5)")
    add("--prior-on-all-slopes", action="store_true", help="of 2pl, gpcm and grm items too")
    add("--quadrature", type=numbers, metavar="LOW,HIGH,POINTS", help="by default it is fitted to the data")
    add("--tolerance", type=number, help="the largest step left at convergence (default 0.00001)")
    add("--iterations", type=int, metavar="N", help="the most that are tried (default 500)")
    add("--equivalent-groups", action="store_true", help="forms were assigned at random, and need no common items")
    add("--unbias", action="store_true", help="jml: multiply the difficulties by (L - 1) / L")
    add = own.add_argument_group("item analysis").add_argument
    add("--dif", action="append", metavar="COLUMN[=REFERENCE]", help="compare its groups (default: with the largest)")
    add("--dif-fewest", type=int, metavar="N", help="the persons that each group needs on an item (default 50)")
    add("--flag-p-value", type=numbers, metavar="LOW,HIGH", help="outside this (default 0.3,0.9)")
    add("--flag-point-biserial", type=number, metavar="R", help="under this (default 0.15)")
    add("--flag-distractor", type=number, metavar="R", help="a correlation over this (default 0)")
    add("--flag-omits", type=number, metavar="SHARE", help="over this (default 0.05)")
    add("--flag-mean-square", type=numbers, metavar="LOW,HIGH", help="infit or outfit outside this (default 0.7,1.3)")
    add("--flag-fit-p", type=number, metavar="P", help="S-X2 with p under this (default 0.001)")
    add("--flag-dif", choices=["B", "C"], help="this class or worse (default B)")
    add("--flag-displacement", type=number, metavar="SIZE", help="a fixed anchor displaced by more (default 0.3)")
    add("--no-flag", action="append", metavar="FLAG", help="never raise this flag; repeat it for several")


def reading(arguments: Namespace) -> "ata.Reading":
    names = ("person", "ignore", "omit", "not_given", "omitted", "options", "scored", "lowest_score")
    return ata.Reading(**given(arguments, *names), sheet=arguments.responses_sheet)


def analysis(arguments: Namespace) -> dict[str, Any]:
    """The arguments that `calibrate` and `update` share."""
    from equating.analysis import Flags

    limits = {name[5:]: value for name, value in given(arguments, *(f"flag_{name}" for name in _FLAGS)).items()}
    flags = Flags(**limits, **given(arguments, "dif_fewest"), off=arguments.no_flag or ())
    settings = {"reading": reading(arguments), "estimation": _estimation(arguments), "flags": flags}
    return settings | given(arguments, "key", "group", "dif", "scale_id")


def _estimation(arguments: Namespace) -> "Estimation":
    from equating.calibration import Estimation, Priors

    priors = {name[:-6]: value or None for name, value in given(arguments, "slope_prior", "guessing_prior").items()}
    return Estimation(
        method=arguments.method or "mml",
        priors=Priors(**priors, all_slopes=arguments.prior_on_all_slopes),
        quadrature=named_numbers(arguments, "quadrature", "lowest", "highest", "points") or None,
        **given(arguments, "fewest", "tolerance", "iterations", "equivalent_groups", "unbias"),
    )
