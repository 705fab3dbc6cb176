"""A response file, wide or long, as persons and the codes that they gave."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from ata.files.tables import TableSource, as_table
from constraints.bank import Table
from constraints.bank.table import heading_key
from equating.base import Ints, Settings, Texts
from equating.errors import InputError, Problems, some
from equating.responses import Responses

OMIT = ""  # the option that stands for every code of an omit
_PERSON = re.compile(r"(person|candidate|examinee|student|respondent|subject)_?(id|no|number)?|id|pid")
_ABOUT_PERSONS = re.compile(
    r"group|form|fingerprint|booklet|grade|sex|gender|age|ethnicity|race|language|school|site|cohort|year|name"
    r"|total|total_score|raw|raw_score|score|theta|weight|pass|passed|result"
)


class Reading(Settings):
    """How to read a response file."""

    person: str | None = None  # the column of ids, if its name does not tell
    ignore: tuple[str, ...] = ()  # columns or items
    omit: tuple[str, ...] = ()  # codes for an item that was given and not answered
    not_given: tuple[str, ...] = ()  # codes that mean the same as a blank, besides NA
    omitted: Literal["wrong", "ignored"] = "wrong"
    options: tuple[str, ...] = ()  # all that a keyed item offers; by default those from the lowest key to the highest
    scored: bool = False  # the cells are scores already, so keys are not applied
    lowest_score: int = Field(default=0, ge=0)
    sheet: str | None = None

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        codes = [*set(self.omit), *set(self.not_given), *set(self.options)]
        if twice := sorted({code for code in codes if codes.count(code) > 1}):
            raise ValueError(f"{some(map(repr, twice))} can be only one of an omit, not given and an option")
        return self


@dataclass(frozen=True)
class Sitting:
    persons: Table  # a row for each, with the columns that are not items
    ids: Texts
    answers: Responses  # their options are as written, and their scores are not yet set
    notes: tuple[str, ...]
    long: bool

    def place(self, person: int) -> str:
        return f"{self.persons.source}, person {self.ids[person]!r}" if self.long else self.persons.place(person)

    def labels(self, column: str) -> Texts:
        """A column that every person needs."""
        problems = Problems()
        blank = np.flatnonzero(self.persons.among(column, [""])).tolist()
        problems.add_each(f"{self.place(row)}: {column} is blank; give it for every person" for row in blank)
        problems.check()
        self.persons.refuse_lookalikes(column, self.persons.coded(column)[1])
        return self.persons.text(column)


def code(cell: str) -> str:
    """Programs that hold missing values as floats write 1 as 1.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def read_sitting(
    source: TableSource, reading: Reading, about: Sequence[str] = (), items: Collection[str] = ()
) -> Sitting:
    """`about` names columns that describe persons. `items` are known to be items, whatever they are called."""
    table = as_table(source, "responses", (), reading.sheet)
    named = [name for name in table.columns if _PERSON.fullmatch(heading_key(name)) and name not in items]
    if len(named) > 1 and not reading.person:
        raise InputError(f"{table.source}: {some(named)} could each identify the persons; choose one with --person")
    person = table.heading(reading.person) if reading.person else next(iter(named), None)
    item, response = table.find("item_id") or table.find("item"), table.find("response") or table.find("score")
    stated, notes = {table.heading(name) for name in about}, []
    if item:
        if not (person and response):
            raise InputError(f"{table.source} has a column {item}, so it needs person_id and response beside it")
        if ignored := [name for name in reading.ignore if name in table.categories(item) or not table.find(name)]:
            table.require_categories(item, ignored)
            table = table.take(~table.among(item, ignored))
        described = {person, *stated, *filter(None, map(table.find, ("form", "group", "fingerprint")))}
        persons, answers = _long(table, person, item, response, described, reading)
    else:
        guessed = [name for name in table.columns if _ABOUT_PERSONS.fullmatch(heading_key(name)) and name not in items]
        stated |= {table.heading(name) for name in reading.ignore}
        if unasked := [name for name in guessed + named if name not in {*stated, person, table.find("form")}]:
            notes.append(f"Not taken as items, by their names: {some(unasked)}.")
        described = {*stated, *guessed, *named, *filter(None, [person])}
        persons = table.having({name: cells for name, cells in table.columns.items() if name in described})
        answers = _wide(table, [name for name in table.columns if name not in described], reading)
    ids = persons.text(person) if person else (persons.rows - persons.rows[0] + 1).astype(str).astype(object)
    if not item and 2 * len(set(ids)) < len(ids) > 100:
        raise InputError(
            f"{table.source}: most rows have a duplicate person, such as {ids[pd.Index(ids).duplicated()][0]!r}; if "
            "there is a row for each response, call its columns item_id and response"
        )
    _check_ids(persons, ids)
    if not len(answers.item):
        raise InputError(f"{table.source} holds no responses")
    return Sitting(persons, ids, answers, tuple(notes), bool(item))


def _wide(table: Table, items: list[str], reading: Reading) -> Responses:
    options: dict[str, int] = {}
    chosen = np.empty((len(items), len(table)), dtype=np.int32)
    for name, own in zip(items, chosen, strict=True):
        codes, cells = pd.factorize(table.columns[name])
        if len(cells) > 100 and 2 * len(cells) > len(table):
            raise InputError(
                f"{table.source}: column {name!r} has {len(cells):,} different values, so it is no item; "
                "name it with --person or --ignore"
            )
        own[:] = _options(cells.tolist(), options, reading)[codes]
    if not items:
        raise InputError(f"{table.source} has no column that is an item")
    chosen = np.ascontiguousarray(chosen.T)
    given = chosen >= 0
    item = np.broadcast_to(np.arange(len(items), dtype=np.int32), given.shape)[given]
    unscored = np.zeros(len(item), dtype=np.int8)
    return Responses(np.array(items, dtype=object), given.sum(axis=1), item, unscored, chosen[given], tuple(options))


def _long(
    table: Table, person: str, item: str, response: str, described: set[str], reading: Reading
) -> tuple[Table, Responses]:
    (who, names), (which, items), (codes, cells) = (table.coded(name) for name in (person, item, response))
    first, problems = np.unique(who, return_index=True)[1], Problems()
    problems.add_each(
        f"{table.place(row)}: {item} is blank" for row in np.flatnonzero(table.among(item, [""])).tolist()
    )
    problems.add_each(
        f"{table.place(row)}: person {names[who[row]]!r} already has a response to {items[which[row]]!r}; remove one, "
        "or give a second sitting its own id"
        for row in _repeats(who * len(items) + which)
    )
    for name in sorted(described):
        labels = table.coded(name)[0]
        problems.add_each(
            f"{table.place(row)}: person {names[who[row]]!r} has another {name} on row {table.rows[first[who[row]]]}"
            for row in np.flatnonzero(labels != labels[first][who]).tolist()
        )
    problems.check()
    options: dict[str, int] = {}
    option = _options(cells, options, reading)[codes]
    given, persons = option >= 0, table.having({name: table.columns[name] for name in sorted(described)}).take(first)
    return persons, answers_from(np.array(items, object), len(names), who[given], which[given], option[given], options)


def _repeats(codes: Ints) -> list[int]:
    """The rows whose code an earlier row has. Sorting shows that there are none in a fraction of the time."""
    return [] if np.diff(np.sort(codes)).all() else np.flatnonzero(pd.Series(codes).duplicated()).tolist()


def _options(cells: list[str], options: dict[str, int], reading: Reading) -> Ints:
    """Each cell's place among the options, to which new ones are added; -1 if the item was not given."""
    blank = {"", "NA", *reading.not_given}.difference(reading.omit, reading.options)
    return np.array(
        [
            -1 if own in blank else options.setdefault(OMIT if own in reading.omit else own, len(options))
            for own in map(code, cells)
        ],
        dtype=np.int32,
    )


def answers_from(
    ids: Texts, persons: int, person: Ints, item: Ints, option: Ints, options: Collection[str]
) -> Responses:
    return Responses.from_long(ids, persons, person, item, 0 * option, option=option, options=tuple(options))


def _check_ids(persons: Table, ids: Texts) -> None:
    codes, problems = pd.factorize(ids)[0], Problems()
    first = np.unique(codes, return_index=True)[1][codes]
    problems.add_each(f"{persons.place(row)}: the person's id is blank" for row in np.flatnonzero(ids == "").tolist())
    problems.add_each(
        f"{persons.place(row)}: duplicate person {ids[row]!r}, first on row {persons.rows[first[row]]}; remove one, "
        "or give a second sitting its own id"
        for row in np.flatnonzero((first != np.arange(len(ids))) & (ids != "")).tolist()
    )
    problems.check()
