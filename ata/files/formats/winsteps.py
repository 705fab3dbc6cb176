"""Winsteps item files and anchor files, with their thresholds."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ata.files.formats.control import CONTROL, Control, Entry, entries, read_entries
from ata.files.formats.items import NUMBER, ONE, ZERO, Item, lines, number, numbers, whole
from ata.files.formats.origin import Context, state
from ata.files.formats.scales import commented_scale
from ata.files.tables import read_text
from constraints.bank import Table
from constraints.bank.bank import LOWEST, WEIGHT
from equating.errors import InputError, some

IFILE = re.compile(r"(?m)^;? *ENTRY +(?:[A-Z.-]+ +)*?MEASURE\b[^,\t\n]*$")
IAFILE = re.compile(r"\A(?:\s*;.*\n)*+\s*\d+[ \t]+-?\d*\.?\d+[ \t]*(;|\n|\Z)")
_HEADINGS = {
    "entry": ["ENTRY", ";ENTRY", "; ENTRY"],
    "measure": ["MEASURE"],
    "status": ["STATUS", "ST", "STTS"],
    "count": ["COUNT"],
    "score": ["SCORE"],
    "error": ["MODLSE", "ERROR", "REALSE", "S.E."],
    "weight": ["WEIGHT"],
    "group": ["GROUPING", "G"],
    "model": ["MODEL", "M"],
    "name": ["NAME"],
}
_TEXT = {"G", "M", "R", "GROUPING", "MODEL", "RECODE", "NAME"}
_ANCHORED = (2, 3)  # statuses


class _Row(NamedTuple):
    line: int
    entry: int
    name: str
    measure: Decimal | None  # None for a placeholder
    extreme: bool = False
    error: Decimal | None = None
    weight: Decimal = ONE
    group: str = ""
    mean_score: Decimal | None = None
    anchored: bool = True


class _Scale(NamedTuple):
    lowest: int
    thresholds: list[Decimal]


def is_ifile(table: Table) -> bool:
    return bool(table.find("measure") and any(map(table.find, _HEADINGS["entry"])) and not table.find("item_id"))


def winsteps(content: Table | str, context: Context) -> Iterator[Item]:
    """From an IFILE, an IAFILE, or a control file's own anchors."""
    origin, control = context.origin, None
    if origin.control:
        context.companions.append(origin.control)
        control = Control.parse(read_text(origin.control), origin.control)
    steps = read_entries(origin.sfile, context) if origin.sfile else []
    if isinstance(content, Table) or IFILE.search(content):
        table = content if isinstance(content, Table) else _fixed_width(content, context)
        rows = _ifile(table, control, context)
    else:
        if CONTROL.search(content):
            control = Control.parse(content, Path(context.source))
            anchors = control.listed("IAFILE", context)
        else:
            anchors = entries(list(lines(content)), context.source)
        rows = _anchors(anchors, control, context)
        if CONTROL.search(content) and (free := [row.name for row in rows if row.measure is None and row.weight]):
            raise InputError(
                f"{context.source} does not anchor {some(free)}; give the IFILE of its run, with this file as --control"
            )
        steps = steps or (control.listed("SAFILE", context) if control else [])
    uscale, umean = _unit(control, context)
    if not steps and context.model != "rasch" and not (control and control.dichotomous and not origin.sfile):
        raise InputError(
            f"{context.source} does not tell how the items are scored; for right and wrong {state('model')}: rasch; "
            "otherwise give the SFILE as --sfile or bank.sfile"
        )
    if not steps and control and control.scores_above_one:
        raise InputError(
            f"{control.path} has CODES={control.get('CODES')}, so its items are not scored 0 and 1; "
            "give the SFILE as --sfile or bank.sfile"
        )
    named = control.scale_id if control else ""
    named = named or (commented_scale(content) if isinstance(content, str) else "")
    scale = {"scale_id": named} if any(row.anchored and row.measure is not None for row in rows) else {}
    rows = _chosen(rows, context)
    if origin.ids != "entry" and not any(row.name for row in rows):
        context.note(f"the items have no names; if their entry numbers are their ids, {state('ids')}: entry")
    written = cache(lambda value, unit, form: format(float(value / unit), form))  # few errors and weights differ
    for row, (lowest, thresholds) in zip(rows, _scales(rows, steps, context), strict=True):
        assert row.measure is not None
        if row.mean_score is not None and not lowest <= row.mean_score <= lowest + len(thresholds):
            raise InputError(
                f"{context.place(row.line)}: the mean score is {row.mean_score:.2f}, but the item is taken to run "
                f"from {lowest} to {lowest + len(thresholds)}; give this run's SFILE as --sfile or bank.sfile"
            )
        more = {"b_se": written(row.error, uscale, ".12g")} if row.error and len(thresholds) == 1 else {}
        more |= {
            "entry": (entry := str(row.entry)),
            LOWEST: str(lowest),
            WEIGHT: written(row.weight, ONE, "g"),
            **scale,
        }
        name = (
            entry if origin.ids == "entry" else row.name.partition(" ")[0] if origin.ids == "first-word" else row.name
        )
        yield Item(name, row.line, [(row.measure + step - umean) / uscale for step in thresholds], more=more)


def _unit(control: Control | None, context: Context) -> tuple[Decimal, Decimal]:
    """The USCALE and UMEAN to take out. A declared metric is taken out later, from the cuts too."""
    origin, metric = context.origin, context.metric
    stated = {control.unit} if control else set()
    if origin.uscale is not None or origin.umean is not None:
        if origin.uscale is None or (origin.umean is None and origin.uscale != 1):
            raise InputError(f"{context.source}: uscale and umean go together; state both")
        stated.add((Decimal(repr(origin.uscale)), Decimal(repr(origin.umean or 0))))
    if metric:
        stated.add((Decimal(repr(metric.slope)), Decimal(repr(metric.intercept))))
    if not stated:
        raise InputError(
            f"{context.source} does not record USCALE or UMEAN; {state('uscale')} (1 for logits, otherwise with "
            "umean), or give the control file as --control or bank.control"
        )
    if len(stated) > 1:
        units = " and ".join(f"{float(uscale):g}, {float(umean):g}" for uscale, umean in sorted(stated))
        raise InputError(f"{context.source}: USCALE, UMEAN is stated as both {units}; remove one of the statements")
    uscale, umean = (ONE, ZERO) if metric else stated.pop()
    if (uscale, umean) != (ONE, ZERO):
        context.note(f"measures were turned into logits, as (measure − {umean}) / {uscale}; cuts are in logits too")
    return uscale, umean


def _fixed_width(text: str, context: Context) -> Table:
    rows = list(lines(text))
    start = next((k for k, (_, row) in enumerate(rows) if IFILE.match(row)), 0)
    headings = rows[start][1].lstrip("; ").split()
    rows, width, cells = rows[start + 1 :], len(headings), list[str]()

    def misfit(k: int) -> InputError:
        return InputError(
            f"{context.place(rows[k][0])}: the values do not match the {width} headings; "
            "if columns run together, write the IFILE again with CSV=Yes"
        )

    for k, (_, row) in enumerate(rows):
        own = row.lstrip("; ").rstrip().split(None, width - 1)
        if len(own) != width:
            if headings[-1] != "NAME" or len(own) != width - 1:
                raise misfit(k)
            own.append("")
        cells += own
    columns = {heading: cells[k::width] for k, heading in enumerate(headings)}
    for column in (own for heading, own in columns.items() if heading not in _TEXT):
        if odd := [cell for cell in dict.fromkeys(column) if not NUMBER.fullmatch(cell) and cell.strip("*.-")]:
            raise misfit(column.index(odd[0]))
    marks = (";" * row.lstrip().startswith(";") for _, row in rows)
    columns[headings[0]] = list(map(str.__add__, marks, columns[headings[0]]))
    arrays = {heading: np.array(own, dtype=object) for heading, own in columns.items()}
    return Table(arrays, context.source, np.array([line for line, _ in rows]))


def _ifile(table: Table, control: Control | None, context: Context) -> list[_Row]:
    """Extreme and deleted items are written as comments, and must not be lost for it."""
    if not is_ifile(table):
        raise InputError(f"{context.source} has not the columns ENTRY and MEASURE of an IFILE")
    found = {ours: next(filter(None, map(table.find, names)), None) for ours, names in _HEADINGS.items()}
    columns = {ours: table.columns[heading].tolist() for ours, heading in found.items() if heading}
    weights = control.weights(context) if control and "weight" not in columns else {}
    places, blank = [context.place(line) for line in table.rows.tolist()], [""] * len(table)
    listed = [whole(cell.lstrip("; "), place) for cell, place in zip(columns["entry"], places, strict=True)]
    told = "status" in columns
    statuses = list(map(whole, columns["status"], places)) if told else [int(e[0] != ";") for e in columns["entry"]]

    def values(key: str) -> Sequence[Decimal | None]:
        """Those of an item without a measure are not read."""
        if key not in columns:
            return [None] * len(table)
        cells = [cell if status >= -1 else "0" for cell, status in zip(columns[key], statuses, strict=True)]
        return numbers([cell.replace(",", ".") for cell in cells] if table.decimal_comma else cells, places.__getitem__)

    for model, status, place in zip(columns.get("model", ()), statuses, places, strict=False):
        if model != "R" and status >= -1:
            raise InputError(f"{place}: the model is {model!r}; only R, the Andrich model, is read")
    labels = zip(table.rows.tolist(), listed, columns.get("name", blank), columns.get("group", blank), strict=True)
    measured = zip(statuses, *map(values, ("measure", "error", "weight", "count", "score")), strict=True)
    rows = []
    for (line, entry, name, group), (status, measure, error, own, count, score) in zip(labels, measured, strict=True):
        weight = weights.get(entry, ONE) if own is None else own
        mean = score / count if count and score is not None and weight == ONE else None
        extreme = status < 1 or (not told and score == 0)
        row = _Row(line, entry, name, measure, extreme, error, weight, group, mean, status in _ANCHORED)
        rows.append(row if status >= -1 else _Row(line, entry, name, None))
    return rows


def _anchors(anchors: list[Entry], control: Control | None, context: Context) -> list[_Row]:
    """An anchor's name is its label in the control file, or else its comment."""
    labels, weights = (control.labels, control.weights(context)) if control else ([], {})
    if control and (control.get("IDFILE", "IDELETE", "ISELECT") or set(control.get("MODELS").upper()) - {"R"}):
        raise InputError(f"{control.path} deletes items or sets MODELS, which anchors do not show; give its IFILE")
    rows = []
    for place, line, cells, comment in anchors:
        entry = whole(cells[0], place)
        if len(cells) != 2 or not 0 < entry <= (len(labels) or entry):
            raise InputError(f"{place}: an anchor is the entry number of one of the items, and its measure")
        name = labels[entry - 1] if labels else comment
        rows.append(_Row(line, entry, name, number(cells[1], place), weight=weights.get(entry, ONE)))
    held = {row.entry for row in rows}
    free = [(entry, label) for entry, label in enumerate(labels, 1) if entry not in held]
    return rows + [_Row(0, entry, label, None, weight=weights.get(entry, ONE)) for entry, label in free]


def _chosen(rows: list[_Row], context: Context) -> list[_Row]:
    def named(chosen: list[_Row]) -> str:
        return some(f"{row.name!r} (entry {row.entry})" if row.name else f"entry {row.entry}" for row in chosen)

    first: dict[int, int] = {}
    if twice := [row for k, row in enumerate(rows) if first.setdefault(row.entry, k) != k]:
        raise InputError(f"{context.place(twice[0].line)}: entry {twice[0].entry} is listed twice; is this an SFILE?")
    choice = context.origin.extreme
    if extreme := [row for row in rows if row.extreme]:
        if not choice:
            raise InputError(
                f"{context.source}: {len(extreme)} items have extreme scores, so their measures are not estimates: "
                f"{named(extreme)}; {state('extreme')}: keep (use those measures) or drop (leave the items out)"
            )
        fate = "left out, and add nothing to raw scores" if choice == "drop" else "kept, with their imputed measures"
        context.note(f"{len(extreme)} extreme items were {fate}: {named(extreme)}")
    if unused := [row for row in rows if row.measure is None or not row.weight]:
        context.note(f"{len(unused)} items with no measure or no weight were left out: {named(unused)}")
    return [row for row in rows if row.measure is not None and row.weight and not (row.extreme and choice == "drop")]


def _scales(rows: list[_Row], steps: list[Entry], context: Context) -> list[_Scale]:
    """Each item's thresholds: the one shared set, its own, or those of any item of its group."""
    if not steps:
        return [_Scale(0, [ZERO])] * len(rows)
    listed: dict[int | None, list[Entry]] = {}
    for step in steps:
        if len(step.cells) != len(steps[0].cells) or len(step.cells) not in (2, 3):
            raise InputError(f"{step.place}: an SFILE's rows are all `category threshold`, or all begin with an entry")
        listed.setdefault(whole(step.cells[0], step.place) if step.cells[2:] else None, []).append(step)
    scales = {entry: _scale(own) for entry, own in listed.items()}
    if uneven := [
        e for e, (_, own) in scales.items() if abs(sum(own, ZERO)) > max(max(own), -min(own)) / 20 + Decimal("0.02")
    ]:
        context.note(
            f"thresholds do not sum to 0, as estimated ones do: see {some(listed[e][0].place for e in uneven)}"
        )
    if None in scales:
        if len(groups := {row.group for row in rows}) > 1 or (groups == {"0"} and rows[1:]):
            raise InputError(f"{steps[0].place}: one set of thresholds, but {context.source} has several groups")
        return [scales[None]] * len(rows)
    shared = {row.group: scales[row.entry] for row in rows if row.entry in scales and row.group not in ("", "0")}
    if lacking := [row for row in rows if row.entry not in scales and row.group not in shared]:
        raise InputError(
            f"{context.place(lacking[0].line)}: no thresholds are given for entry {some(r.entry for r in lacking)}; "
            "are both files from one run?"
        )
    return [scales.get(row.entry) or shared[row.group] for row in rows]


def _scale(steps: list[Entry]) -> _Scale:
    """The first row, with threshold 0, only names the lowest category. An anchor file may leave it out."""
    categories = [whole(step.cells[-2], step.place) for step in steps]
    values = [number(step.cells[-1], step.place) for step in steps]
    lowest, thresholds = (categories[0] - 1, values) if values[0] else (categories[0], values[1:])
    if categories != list(range(categories[0], categories[0] + len(steps))) or lowest < 0 or not thresholds:
        raise InputError(
            f"{steps[0].place}: the categories are {some(categories)}; they must rise by 1 from the lowest"
        )
    return _Scale(lowest, thresholds)
