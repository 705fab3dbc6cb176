"""Columns of a wide response file that describe persons, and would pass for right-or-wrong items."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from ata.workflows.calibration.reading import Sitting
from equating.analysis.classical import ratio
from equating.base import Floats, Mask
from equating.calibration.estimable import top_scores
from equating.errors import InputError, some
from equating.responses import Responses

_MOST_ODD = 0.25  # of the columns, beyond which odd names are just how the items are named
_FEW = 2  # columns of groups that a file may have beside its items
_FEWEST = 15  # persons with each of 0 and 1, for the cells to show anything
_CHANCE = 2.5  # standard errors of a correlation


def check_columns(sitting: Sitting, given: Responses, known: Collection[str]) -> list[str]:
    """Refuses any column of 0 and 1 that gives itself away, unless it is `known` to be an item.

    Returns notes on those that a poor item, or one of a small domain, would look like.
    """
    doubted = ~np.isin(given.ids, list(known)) & ((given.counts > 0).sum(axis=0) > 1)
    if sitting.long or not doubted.any():
        return []
    stems = [re.split(r"\d", item)[0].casefold() for item in given.ids]
    unnumbered = _exceptions(np.array([not any(map(str.isdigit, item)) for item in given.ids]))
    binary, sharing = doubted & (top_scores(given) == 1), Counter(stems)
    rare = binary & _exceptions(np.array([sharing[stem] <= _FEW for stem in stems]))
    one_digit = np.array([sum(map(str.isdigit, item)) == 1 for item in given.ids])  # G1 or wave2, but not STAT01
    split = binary & (given.counts[:2].min(axis=0) >= _FEWEST)
    signs = {
        "has no number in its name as the items do": binary & unnumbered,
        "is not named as the items are": rare & one_digit,
        "tells which items a person was given": split & _tells_booklet(given),
        "the rows are sorted or dealt by it": split & _orders_rows(given),
    }
    for sign, columns in signs.items():
        if columns.any():
            raise InputError(
                f"{sitting.persons.source}: {some(given.ids[columns])} holds 0 and 1, but {sign}; set it aside with "
                "--ignore, --group or --dif, or if it is an item, list it with its model in --key"
            )
    notes = {
        "not numbered as the rest are": doubted & unnumbered,
        "not named as the rest are": rare,
        "first or last and out of keeping with the rest, as a column of groups would be": split & _odd_edge(given),
    }
    return [f"Taken as items, though {why}: {some(given.ids[odd])}." for why, odd in notes.items() if odd.any()]


def _exceptions(odd: Mask) -> Mask:
    return np.asarray(odd & (odd.mean() <= _MOST_ODD))


def _orders_rows(given: Responses) -> Mask:
    """Each cell all but follows from the one above. In a file sorted by response pattern, many columns' do."""
    changes, pairs = np.zeros((2, len(given.ids)))
    for booklet in given.booklets(_FEWEST):
        changes[booklet.items] += np.count_nonzero(np.diff(booklet.scores > 0, axis=0), axis=0)
        pairs[booklet.items] += len(booklet.persons) - 1
    zeros = ratio(given.counts[0], given.counts.sum(axis=0))
    serial = np.nan_to_num(abs(1 - ratio(changes, pairs * 2 * zeros * (1 - zeros))))
    return np.asarray((serial > 0.85) & (pairs >= 2 * _FEWEST) & ((serial > 0.5).sum() <= _FEW))


def _tells_booklet(given: Responses) -> Mask:
    """The column never varies among persons with the same items."""
    varies, persons = np.zeros(len(given.ids), dtype=bool), np.zeros(len(given.ids))
    for booklet in given.booklets(_FEWEST):
        varies[booklet.items] |= np.ptp(booklet.scores, axis=0) > 0
        persons[booklet.items] += len(booklet.persons)
    return np.asarray(~varies & (persons == given.counts.sum(axis=0)))


def _odd_edge(given: Responses) -> Mask:
    """The first or last column, if it does not go with the rest while its neighbours do."""
    size = len(given.ids)
    found, raw, lengths = np.zeros(size, dtype=bool), given.raw, given.lengths

    def z(item: int) -> float:
        cells = np.flatnonzero(given.item == item)
        score, person = given.score[cells], given.person[cells]
        rest: Floats = (raw[person] - score) / (lengths[person] - 1).clip(1)
        varied = len(cells) and np.ptp(score) and np.ptp(rest)
        return float(np.corrcoef(score, rest)[0, 1] * len(cells) ** 0.5) if varied else 0.0

    for edge, inward in ((0, 1), (size - 1, -1)) if size > 5 else ():
        if (own := z(edge)) < _CHANCE:
            found[edge] = np.median([z(edge + inward * k) for k in range(1, 6)]) - own > 4
    return found
