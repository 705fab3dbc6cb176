"""The rows as the search wants them: by unit, on comparable scales, the dense ones first."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from ata.assembly import kernel
from constraints.problem import Problem
from equating.base import Floats, Ints, Mask

_MAX_DENSE = 512
_LANES = 32  # dense rows are padded to whole SIMD vectors
_LENGTH_SCALE = 8.0  # a wrong number of items or stimuli upsets every other row, so it is put right first


@dataclass(frozen=True)
class Layout:
    """The search's row r is (the problem's row order[r] - offset[scope, r]) * scale[r]; padding has scale 0."""

    columns: kernel.Columns
    matrix: csr_array
    order: Ints
    scale: Floats
    offset: Floats


def lay_out(problem: Problem) -> Layout:
    rows, size = problem.rows, problem.units.size
    matrix, entries = rows.coefficients, np.diff(rows.coefficients.indptr)
    counting = ((matrix != matrix.floor()).sum(axis=1) == 0) & (abs(matrix).sum(axis=1) <= matrix.sign() @ size.clip(1))
    eligible = np.array([pool.max_uses > 0 for pool in problem.pools])
    sized = (eligible * size).T
    fixed = (rows.low == rows.high) & (rows.price == 0) & (rows.auxiliary < 0)
    is_length = fixed & counting & ((matrix @ (sized > 0) == sized.sum(axis=0)) & sized.any(axis=0)).any(axis=1)
    of_stimuli = fixed & (entries == (size == 0).sum()) & (abs(matrix) @ size == 0)
    kind = eligible.argmax(axis=0)  # scored or pretest
    scale = np.where(is_length | of_stimuli, _LENGTH_SCALE, np.where(counting, 1.0, 1 / _spread(matrix, size, kind)))

    # With the length fixed, a sum may be taken about its mean item. Then adding or dropping an item
    # hardly moves it, and sets of unequal size can change places.
    lengths, offset = np.flatnonzero(is_length), np.zeros(rows.holds.shape)
    counted = rows.coefficients[lengths].toarray()
    for sizes in {row.tobytes(): row for row in counted}.values():
        own = lengths[(counted == sizes).all(axis=1)]
        length = np.where(rows.holds[:, own], rows.low[own], 0).max(axis=1)
        centred = ~counting & (abs(matrix.sign()) @ (sizes > 0) > (sizes > 0).sum() / 2)
        per_item = (centred & ~rows.holds[length == 0].any(axis=0)) * (matrix @ (sizes > 0)) / sizes.sum()
        matrix = matrix - csr_array(per_item[:, None]) @ csr_array(sizes[None])
        offset += np.outer(length, per_item)

    is_dense = (entries > max(len(size) // 50, 16)) | (rows.low > 0) | (rows.auxiliary >= 0)
    dense = np.flatnonzero(is_dense)[np.argsort(-entries[is_dense], kind="stable")][:_MAX_DENSE]
    width = _LANES * max(-(-len(dense) // _LANES), 1)
    order = np.concatenate([dense, np.zeros(width - len(dense), dtype=int), np.setdiff1d(range(len(rows)), dense)])
    scale = scale[order]
    scale[len(dense) : width] = 0
    tightest = np.argsort((rows.high - rows.low)[dense], kind="stable")
    bit_row = tightest[(counting & (rows.price == 0))[dense][tightest]][:64]
    scaled = csr_array(matrix[order] * scale[:, None])
    return Layout(_columns(problem, scaled, eligible, width, bit_row), scaled, order, scale, offset[:, order])


def _spread(matrix: csr_array, size: Ints, kind: Ints) -> Floats:
    """How much each row's coefficients differ between units of one kind, beyond what their sizes explain."""
    squares = (matrix * matrix).sum(axis=1)
    residual = squares.copy()
    for k in np.unique(kind):
        own = size * (kind == k)
        per_item = matrix @ (kind == k) / max(own.sum(), 1)
        residual += per_item**2 * (own**2).sum() - 2 * per_item * (matrix @ own)
    varies: Mask = residual > 1e-9 * squares
    return np.asarray(np.sqrt(np.where(varies, residual, squares).clip(1e-30) / np.diff(matrix.indptr).clip(1)))


def _columns(problem: Problem, matrix: csr_array, eligible: Mask, width: int, bit_row: Ints) -> kernel.Columns:
    units = problem.units
    by_unit = csr_array(vstack([matrix.T, csr_array((1, matrix.shape[0]))]))
    by_unit.eliminate_zeros()
    by_unit.sort_indices()
    dense = by_unit[:, :width]
    table = dense.astype(np.float32).toarray()
    bits = np.packbits(np.pad(table[:, bit_row] > 0, ((0, 0), (0, 64 - len(bit_row)))), axis=1, bitorder="little")
    needing = np.flatnonzero(units.stimulus >= 0)
    children = csr_array(
        (np.ones(len(needing)), (units.stimulus[needing], needing)), shape=(len(units) + 1, len(units))
    )
    return kernel.Columns(
        dense=table,
        start=by_unit.indptr.astype(np.uint32),
        sparse_start=(by_unit.indptr[:-1] + np.diff(dense.indptr)).astype(np.uint32),
        row=by_unit.indices.astype(np.uint32),
        value=by_unit.data,
        bits=np.ascontiguousarray(bits).view("<u8").ravel(),
        bit_row=bit_row,
        moves=np.ascontiguousarray((abs(matrix) @ eligible.T).T > 0),
        size=np.append(units.size, 0).astype(np.int32),
        # An item that must be used cannot wait in the bank, so it may go ahead of its stimulus.
        stimulus=np.append(np.where(sum(pool.min_uses for pool in problem.pools), -1, units.stimulus), -1),
        child_start=children.indptr.astype(np.uint32),
        child=children.indices.astype(np.int64),
        overlap_limit=problem.overlap.limit if problem.overlap else -1,
    )
