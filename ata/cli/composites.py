"""`ata composite` and `ata interval`."""

import sys
from argparse import Namespace

import ata
from ata.cli.options.grammar import Commands, given, number
from ata.cli.terminal import DONE, say


def declare(commands: Commands) -> None:
    commands.add(
        "composite",
        _composite,
        "print composite scores and results for a battery as CSV",
        battery="a YAML file of the parts, the method and the cuts",
        scores="the person, then a column for each part",
    )
    interval = commands.add("interval", _interval, "print classical confidence intervals as CSV")
    interval.add_argument("scores", type=number, nargs="+", metavar="SCORE")
    interval.add_argument("--reliability", type=number, required=True)
    interval.add_argument("--sd", type=number, required=True, help="the standard deviation of the scores")
    interval.add_argument("--confidence", type=number, help="default 0.95")


def _composite(arguments: Namespace) -> int:
    from ata.files.tables import csv_text

    result = ata.composite(arguments.battery, arguments.scores)
    sys.stdout.write(csv_text(result.scores))
    figures = {"Reliability {:.3f}.": result.reliability, "Pass rate {:.1%}.": result.pass_rate}
    say(*(text.format(figure) for text, figure in figures.items() if figure is not None), *result.notes)
    return DONE


def _interval(arguments: Namespace) -> int:
    from ata.files.tables import csv_text

    sys.stdout.write(csv_text(ata.score_interval(**given(arguments, "scores", "reliability", "sd", "confidence"))))
    return DONE
