"""`ata calibrate`, `ata score` and `ata update`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import ata
from ata.cli.options import linking as link_options
from ata.cli.options import responses as options
from ata.cli.options.grammar import Commands, distinct_cuts, given, named_cut, named_numbers, number, numbers, writes
from ata.cli.options.origin import origin, reads_origin, refuse_origin
from ata.cli.terminal import DONE, NOT_FOUND, say

_RESPONSES = "a row for each person and a column for each item, or the columns person_id, item_id and response"


def declare(commands: Commands) -> None:
    calibrate = commands.add(
        "calibrate", _calibrate, "estimate item parameters, and analyse items", responses=_RESPONSES
    )
    add = calibrate.add_argument
    add("--model", help="rasch, 1pl, 2pl, 3pl, pcm, gpcm or grm; or a pair such as 3pl,gpcm for a mixed test")
    writes(calibrate, "DIR", "the folder for the items, the analysis and the report")
    add("--D", type=number, help="the scaling constant of the slopes (default 1, or the anchors')")
    add("--reference", metavar="GROUP", help="the group with mean 0 (default: the first)")
    add("--anchors", type=Path, metavar="ITEMS.csv", help="hold these items' parameters fixed, and keep their scale")
    add("--metric", type=numbers, metavar="SLOPE,INTERCEPT", help="the reporting scale that the anchors are on")
    add("--bifactor", choices=["fixed", "free"], help="add specific factors, with their slopes fixed or free")
    _declare_estimates(calibrate)
    reads_origin(calibrate)

    score = commands.add(
        "score", _score, "score persons", source="a build's folder, or an item file", responses=_RESPONSES
    )
    add = score.add_argument
    add("--method", choices=["table", "ml", "wle", "eap"], help="the build's table (default), or by pattern")
    writes(score, "SCORES.csv", "default: standard output", required=False)
    add("--confidence", type=number, help="of the intervals (default 0.95)")
    add("--prior", type=numbers, metavar="MEAN,SD", help="for eap, in theta (default 0,1)")
    options.seats(score)
    options.reads_responses(score)
    link_options.reads(score)
    add("--cut", type=named_cut, action="append", metavar="[NAME=]T", help="with an item file; repeat it for several")
    add("--scale", type=numbers, metavar="SLOPE,INTERCEPT", help="with an item file: report slope × theta + intercept")
    add("--scale-id", metavar="NAME", help="with a freely calibrated file: confirms that cuts and scale are on it")

    update = commands.add(
        "update", _update, "make a new bank from a sitting's responses", bank="the item bank", responses=_RESPONSES
    )
    add = update.add_argument
    add("--forms", type=Path, metavar="DIR", help="the build that was given, whose tables are then postequated")
    writes(update, "DIR", "the folder for the new bank, the analysis and the report")
    add("--new-model", metavar="MODEL", help="for new items that have none (default: the bank's)")
    add("--uses", metavar="COLUMN", help="the bank's count of uses (default times_used)")
    add("--link", choices=link_options.METHODS, help="for screening and postequating (default stocking-lord)")
    options.seats(update)
    link_options.reads(update)
    _declare_estimates(update)
    link_options.links(update)


def _declare_estimates(own: ArgumentParser) -> None:
    own.add_argument("--scale-id", metavar="NAME", help="the name of the anchors' scale, if their file has none")
    options.estimates(own)
    options.reads_responses(own)


def _calibrate(arguments: Namespace) -> int:
    from equating import Metric

    _check_folder(arguments, "calibrate", arguments.anchors)
    if not arguments.anchors:
        link_options.refuse(arguments, "describes the anchors, so it needs --anchors", "metric")
        refuse_origin(arguments, "describes the anchors, so it needs --anchors")
    metric = named_numbers(arguments, "metric", "slope", "intercept")
    anchors = arguments.anchors and ata.ItemFile(
        arguments.anchors, metric=Metric(**metric) if metric else None, origin=origin(arguments)
    )
    own = given(arguments, "model", "D", "reference", "bifactor")
    return _finish(ata.calibrate(arguments.responses, anchors=anchors, **own, **options.analysis(arguments)), arguments)


def _update(arguments: Namespace) -> int:
    _check_folder(arguments, "update", arguments.bank)
    result = ata.update(
        ata.ItemFile(arguments.bank, origin=origin(arguments), **link_options.reading(arguments)),
        arguments.responses,
        linking=link_options.linking(arguments, arguments.link),
        screen=link_options.screen(arguments),
        **given(arguments, "forms", "new_model", "uses", "form", "blank_is_omit"),
        **options.analysis(arguments),
    )
    return _finish(result, arguments)


def _check_folder(arguments: Namespace, command: str, items: Path | None) -> None:
    from ata.files.folder import check_free
    from ata.reports.calibration import outputs

    inputs = filter(None, [arguments.responses, arguments.key, items])
    check_free(arguments.out, outputs(command), arguments.force, inputs)


def _finish(result: "ata.CalibrationResult", arguments: Namespace) -> int:
    from ata.reports.calibration import headline, lead

    ata.write_calibration(result, arguments.out, force=arguments.force)
    say(f"{headline(result)}.", *lead(result), *result.summary.notes, f"Wrote {arguments.out}.")
    return DONE if result.summary.status == "converged" else NOT_FOUND


def _score(arguments: Namespace) -> int:
    from ata.files.folder import check_new, write_new
    from ata.files.tables import csv_bytes, csv_text
    from equating import InputError, Scale

    source, out = arguments.source, arguments.out
    if (
        out
        and out.exists()
        and out.resolve() in {path.resolve() for path in (source, arguments.responses, *source.glob("*"))}
    ):
        raise InputError(f"{out} is read by this command, or belongs to the build; choose another name")
    if out:
        check_new(out, arguments.force)
    if source.is_dir():
        link_options.refuse(arguments, "is for an item file; a build has its own", "model", "D", "sheet", "metric")
        refuse_origin(arguments, "is for an item file; a build has its own")
    cuts, scale = distinct_cuts(arguments), named_numbers(arguments, "scale", "slope", "intercept")
    scores = ata.score(
        source
        if source.is_dir()
        else ata.ItemFile(source, origin=origin(arguments), **link_options.reading(arguments)),
        arguments.responses,
        reading=options.reading(arguments),
        prior=link_options.population(arguments, "prior"),
        cut=cuts or None,
        scale=Scale(**scale) if scale else None,
        **given(arguments, "method", "form", "blank_is_omit", "confidence", "scale_id"),
    )
    for note in scores.attrs["notes"]:
        say(note)
    if out:
        write_new(out, csv_bytes(scores), arguments.force)
        say(f"Wrote {len(scores):,} scores to {out}.")
    else:
        sys.stdout.write(csv_text(scores))
    return DONE
