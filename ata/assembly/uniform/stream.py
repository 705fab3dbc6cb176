"""Forms one at a time, each drawn about the evenest average form and mended by the compiled search."""

import numpy as np
from scipy.sparse import csr_array, vstack

from ata.assembly.uniform import kernel
from ata.assembly.uniform.bounds import evenest, exposure_floor
from ata.assembly.uniform.shape import Shape
from ata.solvers import Stop
from equating.base import Floats

_DRAWN, _PACE = 1.2, 1.42  # times the floor: the highest exposure that draws aim at, and that the search may reach
_ALWAYS = 0.99
_LENGTH = 8.0  # the weight of a wrong length, which would otherwise be a cheap way to mend every other row
_DECK = 2**15
_DENSE = 64  # entries in a row
_FAR = 1e15  # stands for no limit
_SLICE = 3_000  # steps between looks at the clock
_BLOCKED = 2_000  # steps in which not even the rows were met
_PATIENCE = (10_000, 100, 300_000)  # steps without a form: at least, for each form so far, and at most


class Stream:
    def __init__(self, shape: Shape, most: int, seed: int, stop: Stop) -> None:
        random, (average, floor) = np.random.default_rng(seed), _average(shape, stop)
        if shape.pair.auxiliaries:
            shape = shape.centred(average)
            average, floor = _average(shape, stop)
        # Any unit may be the one that a last form needs.
        average = (average + 0.03 * floor.clip(max=shape.length[0] / len(average))) * (shape.max_uses > 0)
        self.shape, self.stop, self.stalled = shape, stop, False
        self.rows, self.stock = _rows(shape, average), _stock(shape, average, floor, random)
        self.sets = _sets(shape, average) if (shape.units.size != 1).any() else None
        units, tiles = len(average) + 1, most // (64 * kernel.WORDS) + 1
        # Zeros take no memory until they are written to.
        self.made = kernel.Made(
            holders=np.zeros((tiles, units, kernel.WORDS), dtype=np.int64),
            start=np.zeros(most + 1, dtype=np.int64),
            unit=np.zeros(most * min(2 * shape.length[1], units), dtype=np.int32),
            uses=np.zeros(units, dtype=np.int64),
        )
        self.hand = _hand(self.rows, self.stock, most, random)
        self._make(0, 0)  # any compiling is done here and now

    def __len__(self) -> int:
        return int(self.hand.state[kernel.FORMS])

    def grow(self, forms: int) -> None:
        """Until there are this many, or the search stalls or is stopped."""
        state, (least, each, most) = self.hand.state, _PATIENCE
        forms = min(forms, len(self.made.start) - 1)  # the kernel checks no index
        while len(self) < forms and not self.stalled and not self.stop:
            self._make(forms, int(state[kernel.STEPS]) + _SLICE)
            idle = state[kernel.IDLE] > min(least + each * len(self), most)
            # Even exposure gives way, a little at a time, where it would cost forms.
            if not self._paced():
                self.stalled = bool(idle)
            elif idle or state[kernel.BLOCKED] > _BLOCKED:
                state[kernel.SLACK] += state[kernel.SLACK] // 2 + 1
                state[kernel.IDLE] = state[kernel.BLOCKED] = 0

    def forms(self, first: int, last: int) -> csr_array:
        """Indexed [form, unit]."""
        start = self.made.start[first : last + 1]
        units = self.made.unit[start[0] : start[-1]].copy()
        return csr_array((np.ones(len(units)), units, start - start[0]), shape=(last - first, len(self.shape.units)))

    def _make(self, forms: int, steps: int) -> None:
        kernel.make(self.rows, self.stock, self.sets, self.made, self.hand, forms, steps)

    def _paced(self) -> bool:
        """Whether any unit is held back for the sake of even exposure."""
        stock, uses = self.stock, self.made.uses
        allowed = stock.pace * len(self) + stock.phase + self.hand.state[kernel.SLACK]
        return bool(((uses > allowed.clip(0)) & (uses < stock.max_uses)).any())


def _average(shape: Shape, stop: Stop) -> tuple[Floats, Floats]:
    """The evenest average form, and for each unit the floor on exposure that it is held to."""
    floor = np.full(len(shape.units), exposure_floor(shape, stop))
    average = evenest(shape, _DRAWN * floor)[0]
    # An item that must be on every form is no reason to let the others go.
    if (always := (average > _ALWAYS) & (shape.units.size > 0)).any():
        floor = np.where(always, 1, exposure_floor(shape, stop, always))
        average = evenest(shape, _DRAWN * floor)[0]
    return average, floor


def _rows(shape: Shape, average: Floats) -> kernel.Rows:
    sparse = np.diff(shape.matrix.indptr) <= _DENSE
    order = np.argsort(sparse, kind="stable")
    matrix, share = shape.matrix[order], average / average.sum()
    by_unit = csr_array(vstack([matrix.T, csr_array((1, len(order)))]))
    by_unit.sort_indices()
    # A miss is measured in what one swap can do: an item for a count, and else the spread of the row's values.
    counts = ((matrix != matrix.floor()).sum(axis=1) == 0) & (abs(matrix).sum(axis=1) <= 4 * np.diff(matrix.indptr))
    squares, present = (matrix * matrix) @ share, (abs(matrix.sign()) @ share).clip(1e-12)
    spread = np.sqrt(np.maximum(squares - (matrix @ share) ** 2, 1e-4 * squares).clip(1e-20) / present)
    lengths = counts & (np.diff(matrix.indptr) >= np.count_nonzero(shape.units.size * shape.max_uses))
    return kernel.Rows(
        dense=np.ascontiguousarray(by_unit[:, : int((~sparse).sum())].toarray(), dtype=np.float32),
        start=by_unit.indptr.astype(np.int64),
        row=by_unit.indices.astype(np.uint32),
        value=by_unit.data,
        row_start=matrix.indptr.astype(np.int64),
        unit=matrix.indices.astype(np.uint32),
        by_row=matrix.data,
        low=shape.low[order].clip(-_FAR),
        high=shape.high[order].clip(max=_FAR),
        scale=np.append(np.where(lengths, _LENGTH, np.where(counts, 1.0, 1 / spread)), 1.0),
    )


def _sets(shape: Shape, average: Floats) -> kernel.Sets:
    stimulus, count = shape.units.stimulus, len(average)
    needing = np.flatnonzero((stimulus >= 0) & (average > 0))
    children = csr_array((average[needing], (stimulus[needing], needing)), shape=(count + 1, count))
    return kernel.Sets(
        stimulus=np.append(stimulus, -1).astype(np.int64),
        child_start=children.indptr.astype(np.int64),
        child=children.indices.astype(np.int64),
        take=np.minimum(children.sum(axis=1) / np.append(average, 0).clip(1e-12), np.diff(children.indptr)),
    )


def _stock(shape: Shape, average: Floats, floor: Floats, random: np.random.Generator) -> kernel.Stock:
    size, stimulus, count = shape.units.size, shape.units.stimulus, len(average)
    drawn = average * (stimulus < 0)
    copies = np.ceil(drawn / drawn.sum() * max(_DECK, 8 * count)).astype(int)
    return kernel.Stock(
        size=np.append(size, 0).astype(np.int64),
        deck=np.repeat(np.arange(count), copies),
        max_uses=np.append(shape.max_uses, 0).astype(np.int64),
        pace=np.append(np.where(size > 0, _PACE * floor, 1), 0),
        phase=-random.random(count + 1),
        length=int(np.clip(np.round(average @ size), *shape.length)),
        overlap=shape.overlap,
        near=max(shape.overlap - int(size.max()) + 1, (shape.overlap + 1) // 2, 1),
    )


def _hand(rows: kernel.Rows, stock: kernel.Stock, most: int, random: np.random.Generator) -> kernel.Hand:
    units = len(stock.size)
    return kernel.Hand(
        state=np.zeros(8, dtype=np.int64),
        random=random.integers(2**63, size=1, dtype=np.uint64),
        member=np.zeros(units, dtype=np.int64),
        place=np.full(units, -1, dtype=np.int32),
        total=np.zeros(len(rows.low)),
        weight=rows.scale.copy(),
        moved=np.zeros(units, dtype=np.int64),
        slot=np.zeros(units, dtype=np.int32),
        comer=np.full(kernel.COMERS, units - 1),
        leaver=np.full(kernel.LEAVERS, units - 1),
        block=np.zeros((rows.dense.shape[1], kernel.COMERS), dtype=np.float32),
        cost=np.zeros((kernel.LEAVERS + 1, kernel.COMERS), dtype=np.float32),
        planes=np.zeros(((stock.near - 1).bit_length() + 2, kernel.WORDS), dtype=np.int64),
        tight=np.zeros((2, most), dtype=np.int32),
        saved=np.zeros((2, units), dtype=np.int64),
    )
