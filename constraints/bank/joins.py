"""One table from several files. Rows are matched by id, never by position."""

import re
from collections.abc import Mapping

import numpy as np

from constraints.bank.table import NUMBER, SET, Table, Texts, heading_key
from equating.base import Ints
from equating.errors import InputError, Problems, suggest
from equating.models import is_parameter

_TWO_SCALES = "link the parameters to that scale first; if their run was anchored to it, state that as on_scale"


def renamed(table: Table, names: dict[str, str]) -> Table:
    """`names` maps each name that is wanted to the table's own heading."""
    new = {table.heading(theirs): ours for ours, theirs in names.items()}
    for ours in names:
        if (taken := table.find(ours)) and taken not in new:
            raise InputError(f"{table.source} already has a column {taken!r}, so no other can take that name")
    return table.having({new.get(heading, heading): cells for heading, cells in table.columns.items()})


def stacked(first: Table, second: Table) -> Table:
    """The rows of both. A column that one lacks is blank there."""
    lower = {first.find(heading) or heading: cells for heading, cells in second.columns.items()}
    blank = [np.full(len(table), "", dtype=object) for table in (first, second)]
    columns = {
        heading: np.concatenate([first.columns.get(heading, blank[0]), lower.get(heading, blank[1])])
        for heading in first.columns | lower
    }
    table = Table(columns, first.source, np.concatenate([first.rows, second.rows]))
    table.decimal_comma = first.decimal_comma or second.decimal_comma
    table.pointed = _pointed(first) | {first.find(heading) or heading for heading in _pointed(second)}
    for heading in filter(first.find, second.columns):
        if (first.heading(heading) in _pointed(first)) != (heading in _pointed(second)):
            _require_one_mark(first, second, heading)
            table.pointed -= {first.heading(heading)}
    table.places = {
        heading: np.concatenate([first.places.get(heading, own), below])
        for own, below in [(_places(first), _places(second))]
        for heading in {"", *first.places}
    }
    return table


def with_attributes(items: Table, other: Table) -> tuple[Table, dict[str, str]]:
    """Every item of either table, with the columns of both; and for each id that only one has, what to say of it."""
    unmatched = _unmatched(items, other) | _unmatched(other, items)
    own, extra = len(items), np.flatnonzero(items.index(other.text("item_id")) < 0)
    if len(extra):
        below = other.take(extra)
        shared = {heading: cells for heading, cells in below.columns.items() if items.find(heading)}
        items = stacked(items, below.having(shared))
    row = _matching(items, other, "item_id", needed=False)
    added = [heading for heading in other.columns if heading != other.heading("item_id")]
    for heading in filter(items.find, added):
        ours, theirs = items.text(heading)[:own], other.columns[heading][row[:own]]
        differ = np.flatnonzero((ours != theirs) & (row[:own] >= 0)).tolist()
        if (k := next((k for k in differ if not _same(heading, ours[k], theirs[k])), None)) is not None:
            raise InputError(
                f"{items.place(k, heading)} and {other.place(row[k])} differ in their column {heading!r} "
                f"({ours[k]!r} and {theirs[k]!r}); "
                + (_TWO_SCALES if heading_key(heading) == "scale_id" else "keep one")
            )
    return _joined(items, other, row, {heading: heading for heading in added if not items.find(heading)}), unmatched


def unmatched_notes(unmatched: Mapping[str, str]) -> list[str]:
    """Near matches come first, as they are the likeliest mistakes."""
    listed = Problems()
    listed.add_each(sorted(unmatched.values(), key=lambda text: not text.endswith("?")))
    heading = f"{len(unmatched):,} {'id is' if len(unmatched) == 1 else 'ids are'} not in every file:"
    return [heading, *listed.found] if unmatched else []


def _same(heading: str, one: str, other: str) -> bool:
    """Programs write one parameter as 0.5, .50 or 0,5."""
    if not is_parameter(heading):
        return heading_key(heading) == "model" and one.lower() == other.lower()
    one, other = one.replace(",", "."), other.replace(",", ".")
    return bool(NUMBER.fullmatch(one) and NUMBER.fullmatch(other)) and float(one) == float(other)


def _unmatched(one: Table, other: Table) -> dict[str, str]:
    ids, theirs = one.text("item_id"), other.text("item_id")
    alone = np.flatnonzero(other.index(ids) < 0).tolist()
    near = {_outline(item): item for item in theirs[one.index(theirs) < 0]} if alone else {}
    cut_short = {outline for outline, item in near.items() if len(item) == 8}  # as BILOG-MG cuts its names
    found = {}
    for k in alone:
        match = near.get(_outline(ids[k])) or (_outline(ids[k][:8]) in cut_short and near[_outline(ids[k][:8])])
        mend = f"; did you mean {match!r}?" if match else ""
        found[ids[k]] = f"{one.place(k, 'item_id')}: item_id {ids[k]!r} is not in {other.source}{mend}"
    return found


def _outline(item: str) -> str:
    """What is left of an id after spreadsheets and R: no letter case, marks, leading zeros or X before a digit."""
    return re.sub(r"^x(?=\d)|\.0+$|[\W_]|(?<![\d])0+(?=\d)", "", item.casefold())


def with_stimuli(items: Table, stimuli: Table, column: str) -> Table:
    """The items with their sets' own columns. A name that the items have too gets `set.` before it."""
    names = {
        heading: SET + heading if items.find(heading) or is_parameter(heading_key(heading)) else heading
        for heading in stimuli.columns
        if heading != stimuli.heading(column)
    }
    table = _joined(items, stimuli, _matching(items, stimuli, column), names)
    table.per_set = frozenset(names.values())
    return table


def _matching(items: Table, other: Table, key: str, needed: bool = True) -> Ints:
    """The other table's row for each item; -1 where the item's key is blank, or not there and not `needed`."""
    row: dict[str, int] = {}
    problems, keys = Problems(), items.text(key).tolist()
    problems.add_each(
        f"{other.place(k)}: {key} {name!r} is listed twice; keep one"
        for k, name in enumerate(other.text(key).tolist())
        if row.setdefault(name, k) != k
    )
    missing = {name: k for k, name in enumerate(keys) if needed and name and name not in row}
    problems.add_each(
        f"{items.place(k, key)}: {key} {name!r} is not in {other.source}; "
        + (suggest(name, row) if not n else "add it")
        for n, (name, k) in enumerate(missing.items())
    )
    problems.check()
    return np.array([row.get(name, -1) if name else -1 for name in keys])


def _joined(items: Table, other: Table, row: Ints, names: dict[str, str]) -> Table:
    added = {name: np.where(row < 0, "", other.columns[heading][row]) for heading, name in names.items()}
    table = items.having(items.columns | added)
    table.decimal_comma = items.decimal_comma or other.decimal_comma
    table.pointed = frozenset([*_pointed(items), *(names[heading] for heading in _pointed(other) if heading in names)])
    table.places |= dict.fromkeys(added, np.where(row < 0, _places(items), _places(other)[row]))
    return table


def _places(table: Table) -> Texts:
    if "" in table.places:
        return table.places[""]
    return np.array([f"{table.source}, row {row}" for row in table.rows.tolist()], dtype=object)


def _pointed(table: Table) -> frozenset[str]:
    """The columns whose decimal mark is a point."""
    return table.pointed if table.decimal_comma else frozenset(table.columns)


def _require_one_mark(first: Table, second: Table, name: str) -> None:
    """1,250 and 1.250 must mean one thing throughout a column."""
    points, commas = (first, second) if first.heading(name) in _pointed(first) else (second, first)
    marked = (cell for cell in points.categories(name) if cell[-4:-3] in (".", ","))
    if heading_key(name) != "item_id" and any(NUMBER.fullmatch(cell[:-4] + cell[-3:]) for cell in marked):
        raise InputError(f"{commas.source} has decimal commas and {points.source} has not; save both one way")
