"""The items that every two forms share, exactly, for any number of forms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from equating.base import Ints

_Bits = NDArray[np.unsignedinteger[Any]]
_WORDS, _CELLS = 128, 8192  # in a row of a tile, and worked on at a time


class Overlaps:
    """Each item has a bit for each form. Adding up a form's items, in binary, meets it with 64 others at a time."""

    def __init__(self, items: int) -> None:
        self.items, self.forms, self._tiles = items, 0, list[_Bits]()

    def add(self, held: csr_array) -> Ints:
        """For each of these forms [form, item], the most that it shares with any form before it."""
        entries, numbers = held.tocoo(), self.forms + np.arange(held.shape[0])
        self._enter(numbers[entries.row], entries.col, self.forms + len(numbers))
        lists = np.full((np.diff(held.indptr).max(initial=1), len(numbers)), self.items)  # padded with no item
        lists[np.arange(held.nnz) - held.indptr[entries.row], entries.row] = entries.col
        most = np.zeros(len(numbers), dtype=int)
        for k, tile in enumerate(self._tiles):
            step, starts = _CELLS // tile.shape[1], 64 * (k * _WORDS + np.arange(tile.shape[1]))
            for part in (slice(first, first + step) for first in range(0, len(numbers), step)):
                before = (np.uint64(1) << (numbers[part, None] - starts).clip(0, 64).astype(np.uint64)) - np.uint64(1)
                digits = _sum(tile.take(items, axis=0) for items in lists[:, part])
                most[part] = np.maximum(most[part], _largest(digits, before))
        return most

    def shared(self, items: Ints) -> Ints:
        """How many of these items each form holds."""
        bits = np.hstack([tile[items] for tile in self._tiles]).astype("<u8").view(np.uint8)
        return np.asarray(np.unpackbits(bits, axis=1, count=self.forms, bitorder="little").sum(axis=0, dtype=int))

    def _enter(self, form: Ints, item: Ints, forms: int) -> None:
        words, word = -(-forms // 64), form // 64
        for k in range(self.forms // 64 // _WORDS, -(-words // _WORDS)):
            tile = np.zeros((self.items + 1, min(words - k * _WORDS, _WORDS)), dtype=np.uint64)
            for old in self._tiles[k:]:
                tile[:, : old.shape[1]] = old
            own = word // _WORDS == k
            np.bitwise_or.at(tile, (item[own], word[own] % _WORDS), np.uint64(1) << (form[own] % 64).astype(np.uint64))
            self._tiles[k:] = [tile]
        self.forms = forms


def _sum(addends: Iterable[_Bits]) -> list[_Bits]:
    """The binary digits, lowest first, of the sum at each bit. Carry-save: three bits of a place become two."""
    places: list[list[_Bits]] = []
    for bits in addends:
        _put(places, 0, bits)
    for place, waiting in enumerate(places):  # which may grow meanwhile
        if len(waiting) == 2:
            _put(places, place, np.zeros_like(waiting[0]))
    return [waiting[0] for waiting in places]


def _put(places: list[list[_Bits]], place: int, bits: _Bits) -> None:
    if place == len(places):
        places.append([])
    places[place].append(bits)
    if len(places[place]) == 3:
        a, b, c = places[place]
        carry = a & b
        a ^= b
        carry |= np.bitwise_and(a, c, out=b)
        a ^= c
        places[place] = [a]
        _put(places, place + 1, carry)


def _largest(digits: list[_Bits], among: _Bits) -> Ints:
    """In each row, the largest of the numbers at the marked bits."""
    largest = np.zeros(len(among), dtype=int)
    for digit in reversed(digits):
        digit &= among
        reached = np.bitwise_or.reduce(digit, axis=1) > 0
        among[reached] = digit[reached]
        largest = 2 * largest + reached
    return largest
