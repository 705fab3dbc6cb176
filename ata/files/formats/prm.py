"""The `-prm.txt` files of flexMIRT and IRTPRO: one suffix, two layouts. Both hold intercepts, with D = 1."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from ata.files.formats.items import ZERO, Item, differences, from_intercepts, from_logit, lines, number, whole
from ata.files.formats.origin import Context
from equating.errors import InputError
from equating.models.parameters import MAX_STEPS

FLEXMIRT = re.compile(r"\A\s*1\t[^\t\r\n]+(\t *\d+){4}\t|\A\s*1 +\S+( +\d+){4} ")
IRTPRO = re.compile(r"\A\s*\S+([ \t]+\d+){3}[ \t]+-?\d*\.\d+[ \t]+-?\d*\.\d")
_GUESSING, _GRADED, _NOMINAL = 1, 2, 3


def flexmirt(text: str, context: Context) -> Iterator[Item]:
    """Record type, label, group, factors, model, categories, then the parameters."""
    every = _records(text, context, 6)
    records = [record for record in every if record[1][0] != "0"]
    if records and records[-1] == every[-1]:
        context.note("no group row follows the items; check that the file is whole")
    group = context.one_group([cells[2] for _, cells in records])
    for line, (kind, label, own, *cells) in records:
        place = context.place(line)
        if kind != "1":
            raise InputError(f"{place}: record type {kind!r} is neither an item nor a group")
        if own != group:
            continue
        model, steps, values = _shape(cells, place)
        if model == _GUESSING:
            logit, intercept, a = values
            yield Item(label, line, from_intercepts([intercept], a, place), a, from_logit(logit))
        elif model == _GRADED:
            yield Item(label, line, from_intercepts(values[:-1], values[-1], place), values[-1], graded=True)
        else:
            scoring, a, contrasts = values[: steps + 1], values[steps + 1], values[steps + 2 :]
            if scoring != [0, 1, *[0] * (steps - 1)] or contrasts[0]:
                raise InputError(f"{place}: of nominal items, only GPC items with trend contrasts are read")
            yield Item(label, line, from_intercepts(differences(_trend(contrasts[1:])), a, place), a)


def irtpro(text: str, context: Context) -> Iterator[Item]:
    """Label, factors, model, categories, slope, intercepts, and the logit of guessing."""
    records = _records(text, context, 4)
    if sum(cells[2] == "0" for _, cells in records) > 1:
        raise InputError(f"{context.source} holds several groups; keep the rows of one")
    for line, (label, *cells) in records:
        if cells[1] == "0":
            continue
        place = context.place(line)
        model, steps, (a, *rest) = _shape(cells, place)
        if model == _NOMINAL:
            raise InputError(f"{place}: IRTPRO's nominal and GPC rows are not read; give a, b1, b2, … in a table")
        c = from_logit(rest[-1]) if model == _GUESSING else None
        yield Item(label, line, from_intercepts(rest[:steps], a, place), a, c, graded=True)


def _records(text: str, context: Context, fewest: int) -> list[tuple[int, tuple[str, ...]]]:
    records = []
    for line, row in lines(text):
        cells = tuple(map(str.strip, row.strip().split("\t" if "\t" in row else None)))
        if len(cells) < fewest:
            raise InputError(f"{context.place(line)}: the row is too short; was the file cut off?")
        records.append((line, cells))
    return records


def _shape(cells: list[str], place: str) -> tuple[int, int, list[Decimal]]:
    """The model, the number of steps and the parameters, from the factors onward."""
    try:
        model, steps = _layout(cells[0], cells[1], cells[2], len(cells) - 3)
    except InputError as error:
        raise InputError(f"{place}{error}") from None
    return model, steps, [number(cell, place) for cell in cells[3:]]


@lru_cache
def _layout(factors: str, code: str, size: str, values: int) -> tuple[int, int]:
    """A file has few layouts, so each is checked once. The caller puts the place before any error."""
    model, categories = whole(code, ""), whole(size, "")
    if whole(factors, "") != 1:
        raise InputError(f": the item has {factors} factors; a score table needs one")
    sizes = {_GUESSING: 3 if categories == 2 else 0, _GRADED: categories, _NOMINAL: 2 * categories + 1}
    if not sizes.get(model) or sizes[model] != values or not 1 < categories <= MAX_STEPS + 1:
        raise InputError(f": {values} values do not fit model {model} with {categories} categories")
    return model, categories - 1


def _trend(contrasts: list[Decimal]) -> list[Decimal]:
    """Each category's intercept: a linear term, then Fourier terms."""
    top = len(contrasts)
    return [
        k * contrasts[0]
        + sum((Decimal(math.sin(math.pi * j * k / top)) * contrasts[j] for j in range(1, top)), start=ZERO)
        for k in range(top + 1)
    ]
