"""Winsteps item files and anchor files, with their thresholds."""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ata.files.formats.control import CONTROL, Control, Entry, entries, read_entries
from ata.files.formats.items import NUMBER, ONE, ZERO, Item, lines, number, whole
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
        rows = list(_ifile(table, control, context))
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
    for row, (lowest, thresholds) in zip(rows, _scales(rows, steps, context), strict=True):
        assert row.measure is not None
        if row.mean_score is not None and not lowest <= row.mean_score <= lowest + len(thresholds):
            raise InputError(
                f"{context.place(row.line)}: the mean score is {row.mean_score:.2f}, but the item is taken to run "
                f"from {lowest} to {lowest + len(thresholds)}; give this run's SFILE as --sfile or bank.sfile"
            )
        more = {"b_se": f"{float(row.error / uscale):.12g}"} if row.error and len(thresholds) == 1 else {}
        more |= {"entry": str(row.entry), LOWEST: str(lowest), WEIGHT: f"{float(row.weight):g}", **scale}
        name = {"entry": str(row.entry), "first-word": row.name.partition(" ")[0]}.get(origin.ids or "", row.name)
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
    numeric = [k for k, heading in enumerate(headings) if heading not in _TEXT]
    cells, numbers = [], []
    for line, row in rows[start + 1 :]:
        marked, own = row.lstrip().startswith(";"), row.lstrip("; ").split(None, len(headings) - 1)
        own += [""] * (headings[-1] == "NAME" and len(own) == len(headings) - 1)
        if len(own) != len(headings) or not all(NUMBER.fullmatch(own[k]) or not own[k].strip("*.-") for k in numeric):
            raise InputError(
                f"{context.place(line)}: the values do not match the {len(headings)} headings; "
                "if columns run together, write the IFILE again with CSV=Yes"
            )
        cells.append([";" * marked + own[0], *own[1:-1], own[-1].strip()])
        numbers.append(line)
    columns = np.array(cells, dtype=object).reshape(-1, len(headings)).T
    return Table(dict(zip(headings, columns, strict=True)), context.source, np.array(numbers))


def _ifile(table: Table, control: Control | None, context: Context) -> Iterator[_Row]:
    """Extreme and deleted items are written as comments, and must not be lost for it."""
    if not is_ifile(table):
        raise InputError(f"{context.source} has not the columns ENTRY and MEASURE of an IFILE")
    found = {ours: next(filter(None, map(table.find, names)), None) for ours, names in _HEADINGS.items()}
    columns = {ours: table.columns[heading].tolist() for ours, heading in found.items() if heading}
    weights = control.weights(context) if control and "weight" not in columns else {}
    for line, values in zip(table.rows.tolist(), zip(*columns.values(), strict=True), strict=True):
        cells, place = dict(zip(columns, values, strict=True)), context.place(line)
        entry, name = whole(cells["entry"].lstrip("; "), place), cells.get("name", "")
        status = whole(cells["status"], place) if "status" in cells else int(cells["entry"][0] != ";")
        if status < -1:
            yield _Row(line, entry, name, None)
            continue
        if cells.get("model", "R") != "R":
            raise InputError(f"{place}: the model is {cells['model']!r}; only R, the Andrich model, is read")
        measure, error, weight, count, score = (
            number(cells[key].replace(",", ".") if table.decimal_comma else cells[key], place) if key in cells else None
            for key in ("measure", "error", "weight", "count", "score")
        )
        weight = weights.get(entry, ONE) if weight is None else weight
        mean = score / count if count and score is not None and weight == 1 else None
        extreme = status < 1 or ("status" not in cells and score == 0)
        yield _Row(
            line, entry, name, measure, extreme, error, weight, cells.get("group", ""), mean, status in _ANCHORED
        )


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
