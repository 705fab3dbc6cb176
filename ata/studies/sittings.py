"""A file of responses to a set's forms, as each form's matrix of scores."""

import numpy as np

from ata.files.tables import TableSource
from ata.studies.sets import FormSet
from ata.workflows.calibration.marking import listed, mark
from ata.workflows.calibration.reading import Reading, Sitting, read_sitting
from ata.workflows.forms.job import Job
from constraints.bank import Bank
from equating import InputError, linking
from equating.base import Ints
from equating.errors import Problems, some, suggest

_FEW = 5  # persons, who might all have omitted the same item


def bank_form(job: Job, bank: Bank, name: str, rows: Ints) -> linking.Form:
    """These items as the bank has them. Content is the spec's domains, or else the first column that it counts by."""
    counted = (rule.by[0] for rule in job.spec.rules if getattr(rule, "count", "") == "items" and rule.by)
    column = job.spec.scoring.domains or next(counted, None)
    models = bank.attributes(rows)["model"].to_numpy(dtype=object)
    content = bank.table.text(column)[rows] if column else None
    errors = job.errors[rows] if job.errors and bank is job.bank else None
    return linking.Form(name, bank.ids[rows], models, bank.items[rows], errors, content=content)


def read_scores(
    own: FormSet, source: TableSource, reading: Reading, blank_is_omit: bool
) -> tuple[dict[str, Ints], list[str]]:
    """By form, indexed [person, scored item], and notes on how they were read.

    Each person must have answered the scored items of just one form.
    """
    if reading.omitted == "ignored":
        raise InputError("raw scores are compared, in which an omit counts as wrong; leave out --omitted ignored")
    bank = own.job.bank
    sitting = read_sitting(source, reading, (), set(bank.ids))
    rows = bank.table.index(sitting.answers.ids)
    taken = _forms_taken(own, sitting, blank_is_omit)
    top = np.where(rows >= 0, bank.items.top_category[rows], 0)
    marked = mark(sitting, listed([bank.table], "key"), reading, top)
    responses, scores = marked.responses, {}
    for k, (name, form) in enumerate(own.forms.items()):
        if (taken == k).any():
            theirs, column = responses.take(np.flatnonzero(taken == k)), np.full(len(bank) + 1, -1)
            column[form.scored] = np.arange(len(form.scored))
            if len(absent := np.setdiff1d(form.scored, rows[theirs.seen])) and len(theirs) > _FEW:
                raise InputError(f"nobody on form {name} answered {some(bank.ids[absent])}; is a column missing?")
            # The extra column takes the responses to unscored items.
            matrix = np.zeros((len(theirs), len(form.scored) + 1), dtype=int)
            matrix[theirs.person, column[rows[theirs.item]]] = theirs.score
            scores[name] = matrix[:, :-1]
    return scores, [*sitting.notes, *marked.notes]


def _forms_taken(own: FormSet, sitting: Sitting, blank_is_omit: bool) -> Ints:
    """As the column `form` states, or else by the items that were answered."""
    ids, names, problems = own.job.bank.ids, list(own.forms), Problems()
    held = [(set(ids[form.items]), set() if blank_is_omit else set(ids[form.scored])) for form in own.forms.values()]
    stated = sitting.labels("form") if sitting.persons.find("form") else None
    for name in sorted(set(() if stated is None else stated).difference(names)):
        raise InputError(f"{sitting.persons.source}: the set has no form {name!r}; {suggest(name, names)}")
    taken, faults = np.full(len(sitting.ids), -1), {}
    for persons, items, _ in sitting.answers.booklets():
        given = set(sitting.answers.ids[items])
        misses = np.array([len(given - every) + len(needed - given) for every, needed in held])
        taken[persons] = misses.argmin() if stated is None else [names.index(name) for name in stated[persons]]
        for person, k in zip(persons.tolist(), taken[persons].tolist(), strict=True):
            if misses[k]:
                extra, absent = sorted(given - held[k][0]), sorted(held[k][1] - given)
                faults[person] = (
                    f"the responses do not match {'any form; the nearest is' if stated is None else 'form'} {names[k]}"
                    + f", which does not hold {some(extra)}" * bool(extra)
                    + f"; there are none to {some(absent)}" * bool(absent)
                    + "; if blanks are omits, add --blank-is-omit" * (not extra)
                )
            elif stated is None and (misses == 0).sum() > 1:
                faults[person] = "the responses fit more than one form; give a column form"
    if sitting.persons.find("fingerprint"):
        prints = np.array([form.fingerprint for form in own.result.summary.forms])[taken]
        for person in np.flatnonzero(sitting.persons.text("fingerprint") != prints).tolist():
            faults[person] = (
                f"the fingerprint is not that of form {names[taken[person]]} ({prints[person]}); "
                "are the spec and the bank those that it was issued with?"
            )
    faults |= dict.fromkeys(np.flatnonzero(taken < 0).tolist(), "there is no response; remove those who did not sit")
    problems.add_each(f"{sitting.place(person)}: {faults[person]}" for person in sorted(faults))
    problems.check()
    return taken
