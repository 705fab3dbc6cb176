"""The fixed-width `.PAR` files of BILOG-MG and PARSCALE. Neither records D."""

import re
from collections.abc import Iterator
from decimal import Decimal

from ata.files.formats.items import ONE, Item, lines, number, numbers, whole
from ata.files.formats.origin import Context
from equating.errors import InputError

_ROUNDING = Decimal("0.001")
_FIELD = r"(?=[ \d-]{4}\.)[ \d.-]{10}"
BILOG = re.compile(rf"(?m)^.{{16}}({_FIELD}){{10}}")
PARSCALE = re.compile(rf"(?m)^GROUP.*\s+^.{{8}}[ \d]{{4}}\d.{{4}}({_FIELD}){{6}}")


def bilog(text: str, context: Context) -> Iterator[Item]:
    """Name, subtest, then intercept, slope, threshold, loading and asymptote, each with its error."""
    rows = list(lines(text))
    start = next((k for k, (_, row) in enumerate(rows) if BILOG.match(row)), 0)
    counts, rows = rows[start - 1][1].split() if start else [], rows[start:]
    if counts and all(map(str.isdecimal, counts)) and len(rows) < whole(counts[-1], context.source):
        raise InputError(f"{context.source} lists {len(rows)} of its {counts[-1]} items; was it cut off?")
    subtest = context.one_group([row[8:16].strip() for _, row in rows], "subtest")
    rows = [(line, row[:116].rstrip()) for line, row in rows if row[8:16].strip() == subtest]
    for line, row in (own for own in rows if len(own[1]) < 116):
        _fields(row[16:], context.place(line), 10)  # which says what is wrong
    columns = [
        numbers([row[start : start + 10] for _, row in rows], lambda k: context.place(rows[k][0]))
        for start in range(16, 116, 10)
    ]
    guessing = any(columns[8])
    for (line, row), intercept, _, a, a_se, b, b_se, _, _, c, c_se in zip(rows, *columns, strict=True):
        if abs(intercept + a * b) > _ROUNDING * (ONE + abs(a) + abs(b)):
            raise InputError(f"{context.place(line)}: the intercept is not −slope × threshold; was the file edited?")
        errors = {"a_se": str(a_se), "b_se": str(b_se)} | ({"c_se": str(c_se)} if guessing else {})
        yield Item(row[:8].strip(), line, [b], a, c if guessing else None, False, errors)


def parscale(text: str, context: Context) -> Iterator[Item]:
    """For each group and block: its items, a row of category values d, and a row of their errors."""
    rows = list(lines(text))
    starts = [k for k, (line, row) in enumerate(rows) if line > 4 and re.fullmatch(r"GROUP.{0,20}", row.rstrip())]
    heading = [(line, row) for line, row in rows[: starts[0]] if line > 2] if starts else []
    if len(heading) < 2:
        raise InputError(f"{context.source} does not begin as PARSCALE's files do, with titles, counts and a group")
    sizes = [whole(cell, context.place(line)) for line, row in heading[1:] for cell in row.split()]
    if whole(heading[0][1][13:18], context.place(heading[0][0])) != sum(sizes) or min(sizes, default=0) < 1:
        raise InputError(f"{context.place(heading[0][0])}: the blocks do not add up to the number of items")
    names = [rows[k][1][5:].strip() for k in starts]
    chosen = names.index(context.one_group(names) or "")
    rest = iter(rows[starts[chosen] + 1 : [*starts, None][chosen + 1]])
    try:
        for size in sizes:
            yield from _block([next(rest) for _ in range(size)], rest, context)
    except StopIteration:
        raise InputError(f"{context.source} ends before its {sum(sizes)} items do; was it cut off?") from None
    for line, _ in rest:
        raise InputError(f"{context.place(line)}: the file goes on after its {sum(sizes)} items")


def _block(items: list[tuple[int, str]], rest: Iterator[tuple[int, str]], context: Context) -> list[Item]:
    place = context.place(items[0][0])
    categories, values = whole(items[0][1][8:13], place), list[Decimal]()
    while len(values) < 2 * categories:  # long rows wrap
        line, row = next(rest)
        values += _fields(row, context.place(line))
    if len(values) != 2 * categories or categories < 2 or (values[0] and values[categories - 1]):
        raise InputError(f"{place}: the category values that follow do not fit {categories} categories")
    d = values[:categories]
    # A zero pads the values: last in the graded model, first in partial credit.
    graded = bool(d[0]) if d[0] or d[-1] else {"grm": True, "gpcm": False}.get(context.model or "")
    found = []
    for line, row in items:
        a, a_se, b, b_se, c, c_se = _fields(row[17:77], context.place(line), 6)
        guessing = bool(c or c_se)
        steps = [b - value for value in (d[:-1] if graded else d[1:])]
        errors = {"a_se": str(a_se)} | ({"c_se": str(c_se)} if guessing else {})
        errors |= {"b_se": str(b_se)} if categories == 2 else {}
        found.append(Item(row[13:17].strip(), line, steps, a, c if guessing else None, graded, errors))
    return found


def _fields(row: str, place: str, count: int = 0) -> list[Decimal]:
    row = row.rstrip()
    if len(row) % 10 or len(row) < 10 * count:
        raise InputError(f"{place}: the values are not in columns 10 wide; was the file edited or cut off?")
    return [number(row[k : k + 10], place) for k in range(0, len(row), 10)]
