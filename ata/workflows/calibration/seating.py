"""Which of a build's forms each person took, and their raw scores on it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ata.files.tables import TableSource
from ata.workflows.calibration.reading import OMIT, Reading, Sitting, answers_from, read_sitting
from ata.workflows.forms.preequate import credited_points
from ata.workflows.forms.verify import Issued, verify
from constraints.bank import Role, read_roles
from constraints.bank.forms import SCORED, has_role
from equating.base import Ints, Mask, Texts
from equating.errors import InputError, Problems, some, suggest
from equating.responses import Responses

_MANY = 30  # persons, who would not all omit one item


@dataclass(frozen=True)
class Seating:
    issued: Issued
    sitting: Sitting
    form: Ints  # each person's, among the issued forms
    rows: Ints  # [form, item of the responses]: the row of forms.csv, or -1

    @property
    def names(self) -> Texts:
        """Each person's form."""
        return np.array(list(self.issued.forms), dtype=object)[self.form]

    @property
    def top(self) -> Ints:
        """Each item's highest score; 0 for a pretest item."""
        return np.asarray(np.append(self.issued.items.top_category, 0)[self.rows].max(axis=0))

    def having(self, responses: Responses, *roles: Role) -> Mask:
        """The responses to items with these roles on the person's own form."""
        return has_role(read_roles(self.issued.listed), *roles)[self._rows(responses)]

    def raw(self, responses: Responses) -> Ints:
        """With item weights and credited points, as in the form's table."""
        points = responses.score * self.issued.items.weight[self._rows(responses)] * self.having(responses, *SCORED)
        credit = np.array([credited_points(self.issued.items, form) for form in self.issued.forms.values()])
        return np.asarray(responses.by_person(points) + credit[self.form])

    def _rows(self, responses: Responses) -> Ints:
        return np.asarray(self.rows.take(responses.repeated(self.form * self.rows.shape[1]) + responses.item))


def seat(
    folder: Path, responses: TableSource, reading: Reading, about: list[str], form: str | None, blank_is_omit: bool
) -> Seating:
    """Every person must have a response to each scored item of one form, and to no item that is not on it."""
    issued = Issued.read(folder)
    if wrong := verify(folder):
        raise InputError(*wrong)
    if not issued.scoring.calibrated:
        raise InputError(f"the forms in {folder} have no item parameters, and so no tables")
    listed_ids, names = issued.listed.text("item_id"), list(issued.forms)
    sitting = read_sitting(responses, reading, about, set(listed_ids))
    answers = sitting.answers.on(sitting.answers.seen)
    ids = pd.Index(list(dict.fromkeys([*answers.ids, *listed_ids])))
    answers, rows = replace(answers, ids=ids.to_numpy(dtype=object)), np.full((len(names), len(ids)), -1)
    for own, held in zip(rows, issued.forms.values(), strict=True):
        own[ids.get_indexer(pd.Index(listed_ids[held.items]))] = held.items
    needed = np.append(has_role(read_roles(issued.listed), *SCORED), False)[rows]
    foreign = answers.design @ (1.0 * (rows < 0)).T
    lacking = needed.sum(axis=1) - answers.design @ (1.0 * needed).T
    misses = (foreign + lacking * (not blank_is_omit))[answers.booklet]
    stated = _stated(sitting, names, form)
    taken, problems = misses.argmin(axis=1) if stated is None else stated, Problems()

    def misfit(person: int) -> str:
        given, own = np.isin(np.arange(len(ids)), answers.take(np.array([person])).item), taken[person]
        extra, absent = ids[given & (rows[own] < 0)], ids[~given & needed[own]]
        fitting = [names[k] for k in np.flatnonzero(misses[person] == 0)]
        return (
            f"{sitting.place(person)}: the responses do not belong to "
            + (f"any form; the nearest is {names[own]}" if stated is None else f"form {names[own]}")
            + f", which does not hold {some(extra)}" * bool(len(extra))
            + f", and there are none to {some(absent)}" * bool(len(absent))
            + (
                f"; they fit form {some(fitting)}"
                if fitting
                else "; if blanks are omits, add --blank-is-omit" * extra.empty
            )
        )

    odd = np.flatnonzero(misses[np.arange(len(taken)), taken]).tolist()
    problems.add_each(misfit(person) if k < 10 else "" for k, person in enumerate(odd))
    problems.add_each(
        f"{sitting.place(person)}: the responses fit more than one form; give a column form, or --form"
        for person in np.flatnonzero(((misses == 0).sum(axis=1) > 1) & (stated is None)).tolist()
    )
    problems.add_each(
        f"{sitting.place(person)}: there is no response at all; remove those who did not sit"
        for person in np.flatnonzero(answers.lengths == 0).tolist()
    )
    if sitting.persons.find("fingerprint"):
        prints = np.array([{own.form: own.fingerprint for own in issued.summary.forms}[name] for name in names])
        problems.add_each(
            f"{sitting.place(person)}: the fingerprint is not that of form {names[taken[person]]} "
            f"({prints[taken[person]]}); is this the build, and the version of it, that was given?"
            for person in np.flatnonzero(sitting.persons.text("fingerprint") != prints[taken]).tolist()
        )
    problems.check()
    if blank_is_omit:
        # A lost column would count against everyone. A few persons may all omit an item, and a long file then lacks it.
        owed = np.bincount(taken, minlength=len(names)) @ needed
        absent = ids.isin(reading.ignore) | (~ids.isin(sitting.answers.ids) & (not sitting.long))
        if len(lost := ids[~answers.seen & (owed >= np.where(absent, 1, _MANY))]):
            raise InputError(
                f"{sitting.persons.source} has no responses at all to {some(lost)}, which would be scored as wrong; "
                "restore them, or reissue the table with ata replace --drop or --credit"
            )
        answers = _with_omits(answers, needed, taken)
    seen = answers.seen
    return Seating(issued, replace(sitting, answers=answers.on(seen)), taken, rows[:, seen])


def _stated(sitting: Sitting, names: list[str], form: str | None) -> Ints | None:
    labels = sitting.labels("form") if sitting.persons.find("form") else None
    if form is not None and labels is not None and (labels != form).any():
        raise InputError(f"{sitting.place(int((labels != form).argmax()))}: the form is not {form!r}, as was stated")
    labels = labels if form is None else np.full(len(sitting.ids), form, dtype=object)
    if labels is None:
        return None
    if unknown := sorted(set(labels).difference(names)):
        raise InputError(*(f"the build has no form {name!r}; {suggest(name, names)}" for name in unknown[:10]))
    return pd.Index(names).get_indexer(pd.Index(labels))


def _with_omits(answers: Responses, needed: Mask, taken: Ints) -> Responses:
    """An omit for each scored item of a person's form that has no response."""
    items, options = [np.flatnonzero(own) for own in needed], list(dict.fromkeys([*answers.options, OMIT]))
    person = np.repeat(np.arange(len(taken)), needed.sum(axis=1)[taken])
    cells = person * len(answers.ids) + np.concatenate([items[form] for form in taken.tolist()])
    given = answers.person.astype(np.int64) * len(answers.ids) + answers.item
    blank = np.setdiff1d(cells, given, assume_unique=True)
    option = np.append(np.asarray(answers.option), np.full(len(blank), options.index(OMIT)))
    return answers_from(answers.ids, len(taken), *np.divmod(np.append(given, blank), len(answers.ids)), option, options)
