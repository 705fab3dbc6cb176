"""`ata standard` and `ata agreement`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ata
from ata.cli.options.grammar import Commands, given, named_numbers, number, numbers, reads_items, writes
from ata.cli.options.origin import origin, reads_origin, refuse_origin
from ata.cli.terminal import DONE, say

if TYPE_CHECKING:
    from ata.workflows.standards.result import StandardResult

_OUTLIERS = {
    "spread": "flag an item whose ratings have a larger SD (default 0.15)",
    "gap": "flag an item whose mean rating is further from the model's (default 0.2)",
    "correlation": "flag a rater who correlates less with the others (default 0.3)",
    "significance": "of the test for a severe or lenient rater (default 0.05)",
}


def declare(commands: Commands) -> None:
    methods = Commands(commands.add("standard", _angoff, "set a cut from a panel's ratings"))
    angoff = methods.add("angoff", _angoff, "modified Angoff", ratings="item_id, then a column for each rater")
    angoff.add_argument("--round", type=int, metavar="N", help="the round that sets the cut (default: the last)")
    _chooses_raters(angoff)
    _declare_both(angoff, ["proportion", "percent", "points"])
    ebel = methods.add(
        "ebel",
        _ebel,
        "Ebel's grid of relevance and difficulty",
        ratings="item_id, relevance, difficulty, and perhaps rater",
        grid="relevance, a column for each difficulty, and perhaps rater",
    )
    _declare_both(ebel, ["proportion", "percent"])

    scored = commands.add(
        "agreement", _agreement, "measure how well raters agree", scores="the response, then a column for each rater"
    )
    scored.add_argument("--within", type=number, help="the difference that counts as adjacent (default 1)")
    _chooses_raters(scored)
    _prints(scored, ["pairs", "icc"])


def _declare_both(own: ArgumentParser, units: list[str]) -> None:
    own.add_argument("--unit", choices=units, help="of ratings with no percent sign (default: as the sheet shows)")
    own.add_argument("--items", type=Path, metavar="ITEMS.csv", help="the rated form or its bank, for a theta")
    reads_items(own)
    reads_origin(own)
    own.add_argument("--weights", metavar="COLUMN", help="the column of integer item weights")
    own.add_argument("--metric", type=numbers, metavar="SLOPE,INTERCEPT", help="of the parameters and the population")
    own.add_argument("--population", type=numbers, metavar="MEAN,SD", help="the candidates, for a pass rate")
    for name, meaning in _OUTLIERS.items():
        own.add_argument(f"--{name}", type=number, help=meaning)
    _prints(own, ["rounds", "cuts", "raters", "items", "icc"])
    writes(own, "DIR", "write the report, the tables and summary.json, which a spec's cut can name", required=False)


def _chooses_raters(own: ArgumentParser) -> None:
    chosen = own.add_mutually_exclusive_group()
    chosen.add_argument("--raters", nargs="+", metavar="COLUMN", help="use only these columns")
    chosen.add_argument("--ignore", nargs="+", metavar="COLUMN", help="leave these columns out")


def _prints(own: ArgumentParser, tables: list[str]) -> None:
    printed = own.add_mutually_exclusive_group()
    printed.add_argument("--json", action="store_true", help="print the whole record as JSON")
    printed.add_argument("--show", choices=tables, default=tables[0], help=f"the table to print (default {tables[0]})")


def _angoff(arguments: Namespace) -> int:
    chosen = given(arguments, "round", "raters", "ignore")
    return _finish(ata.angoff(arguments.ratings, **_settings(arguments), **chosen), arguments)


def _ebel(arguments: Namespace) -> int:
    return _finish(ata.ebel(arguments.ratings, arguments.grid, **_settings(arguments)), arguments)


def _settings(arguments: Namespace) -> dict[str, Any]:
    from equating import InputError, Metric, Population
    from equating.standards import Outliers

    reading = given(arguments, "model", "D", "sheet", "weights")
    if metric := named_numbers(arguments, "metric", "slope", "intercept"):
        reading["metric"] = Metric(**metric)
    if reading and not arguments.items:
        raise InputError(f"--{next(iter(reading))} says how to read the items, so it needs --items")
    if not arguments.items:
        refuse_origin(arguments, "needs --items")
    population = named_numbers(arguments, "population", "mean", "sd")
    return {
        "items": arguments.items and ata.ItemFile(arguments.items, origin=origin(arguments), **reading),
        "population": Population(**population) if population else None,
        "outliers": Outliers(**given(arguments, *_OUTLIERS)),
        "unit": arguments.unit,
    }


def _finish(result: "StandardResult", arguments: Namespace) -> int:
    from ata.files.tables import csv_text

    summary = result.summary
    if arguments.out:
        ata.write_standard(result, arguments.out, force=arguments.force)
    printed = summary.model_dump_json(indent=2) + "\n" if arguments.json else csv_text(getattr(result, arguments.show))
    sys.stdout.write(printed)
    headline = f"The raw cut is {summary.raw_cut:.2f} of {summary.points}, from {', '.join(summary.raters)}."
    say(headline, *summary.notes, f"Wrote {arguments.out}." if arguments.out else "")
    return DONE


def _agreement(arguments: Namespace) -> int:
    from ata.files.tables import csv_text

    result = ata.rater_agreement(arguments.scores, **given(arguments, "within", "raters", "ignore"))
    tables = {name: json.loads(getattr(result, name).to_json(orient="records")) for name in ("pairs", "icc")}
    record = json.dumps({"responses": result.responses, **tables}, indent=2) + "\n"
    sys.stdout.write(record if arguments.json else csv_text(getattr(result, arguments.show)))
    return DONE
