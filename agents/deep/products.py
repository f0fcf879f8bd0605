"""Matrix products that skip the zeros of their left factor.

Most of an observation is zero, and so is more than half of a ReLU layer and of its gradient. A row
of the product is a sum of rows of the right factor, 64 columns of which stay in registers, so the
entries that remain are multiplied as fast as BLAS would multiply them all.

Every matrix is contiguous, and the product's width is a multiple of `BLOCK`. The left factor has at
most `BLOCK` rows, and `masks` is room for that many.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from isl_envs.jit import kernel

Singles = NDArray[np.float32]
Masks = NDArray[np.uint64]

BLOCK = 64
"""The bits in a mask, and the columns that stay in registers."""

_VECTOR = ir.VectorType(ir.FloatType(), BLOCK)
_MASK = ir.IntType(BLOCK)
_ONE = np.uint64(1)


def padded(length: int) -> int:
    return -(-length // BLOCK) * BLOCK


def aligned(*shape: int) -> Singles:
    """Zeros that start on a cache line, so that no vector is read from two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + BLOCK, np.float32)
    start = -spare.ctypes.data // spare.itemsize % BLOCK
    return spare[start : start + size].reshape(shape)


@kernel(allocates=False)
def add_product(a: Singles, b: Singles, c: Singles, masks: Masks) -> None:
    """c += a @ b. The columns of `a` for which `b` has no row are left out."""
    for k in range(0, len(b), BLOCK):
        known = ~np.uint64(0) >> np.uint64(max(k + BLOCK - len(b), 0))
        # With the masks made first, the processor sees the end of each row's loop coming.
        for i in range(len(c)):
            masks[i] = _nonzeros(a, i, k) & known
        for j in range(0, c.shape[1], BLOCK):
            for i in range(len(c)):
                _add_rows(a, b, c, i, j, k, masks[i])  # type: ignore[call-arg]


@kernel(allocates=False)
def add_transposed_product(a: Singles, b: Singles, c: Singles, masks: Masks) -> None:
    """c += a.T @ b."""
    for first in range(0, len(c), BLOCK):
        for k in range(BLOCK):
            masks[k] = _nonzeros(a, k, first) if k < len(a) else np.uint64(0)
        _transpose_bits(masks)
        for j in range(0, c.shape[1], BLOCK):
            for i in range(first, min(first + BLOCK, len(c))):
                if masks[i - first]:
                    _add_rows(a.T, b, c, i, j, 0, masks[i - first])  # type: ignore[call-arg]


@kernel(allocates=False)
def _transpose_bits(masks: Masks) -> None:
    """Swap the off-diagonal quarters of the square, then those of each quarter, and so on."""
    low = np.uint64(0xFFFFFFFF)
    for width in (32, 16, 8, 4, 2, 1):
        shift = np.uint64(width)
        for corner in range(0, BLOCK, 2 * width):
            for k in range(corner, corner + width):
                swapped = (masks[k] >> shift ^ masks[k + width]) & low
                masks[k] ^= swapped << shift
                masks[k + width] ^= swapped
        low ^= low << (shift >> _ONE)


@kernel(allocates=False, forceinline=True)
def _nonzeros(a: Singles, i: int, k: int) -> np.uint64:
    """A bit for each of a[i, k : k + BLOCK] that may not be zero."""
    if a.shape[1] - k < BLOCK:
        return (_ONE << np.uint64(a.shape[1] - k)) - _ONE
    mask: np.uint64 = _compare(a, i, k)  # type: ignore[call-arg]
    return mask


# Numba cannot name vectors, so the next two are written in LLVM's portable instructions.


@intrinsic
def _compare(typing_context: Any, a: Any, i: Any, k: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix, i, k = arguments
        entries = _pointer(context, builder, a, matrix, i, k, _VECTOR)
        unequal = builder.fcmp_unordered("!=", builder.load(entries, align=4), _VECTOR(None))
        return builder.bitcast(unequal, _MASK)

    return types.uint64(a, types.intp, types.intp), generate


@intrinsic
def _add_rows(
    typing_context: Any, a: Any, b: Any, c: Any, i: Any, j: Any, k: Any, mask: Any
) -> Any:
    """c[i, j : j + BLOCK] += a[i, k + n] * b[k + n, j : j + BLOCK], for each bit n of the mask."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors, rows, totals, i, j, k, mask = arguments
        total = _pointer(context, builder, c, totals, i, j, _VECTOR)
        sums = cgutils.alloca_once_value(builder, builder.load(total, align=4))
        left = cgutils.alloca_once_value(builder, mask)
        term, done = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(cgutils.is_not_null(builder, mask), term, done)

        builder.position_at_end(term)
        bits = builder.load(left)
        n = builder.add(k, builder.cttz(bits, cgutils.true_bit))
        factor = builder.load(_pointer(context, builder, a, factors, i, n, _VECTOR.element))
        factor = builder.insert_element(_VECTOR(None), factor, _MASK(0))
        factor = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), BLOCK)(None))
        row = builder.load(_pointer(context, builder, b, rows, n, j, _VECTOR), align=4)
        product = builder.fmul(factor, row, flags=["contract"])
        builder.store(builder.fadd(builder.load(sums), product, flags=["contract"]), sums)
        bits = builder.and_(bits, builder.sub(bits, _MASK(1)))
        builder.store(bits, left)
        builder.cbranch(cgutils.is_not_null(builder, bits), term, done)

        builder.position_at_end(done)
        builder.store(builder.load(sums), total, align=4)
        return context.get_dummy_value()

    return types.none(a, b, c, types.intp, types.intp, types.intp, types.uint64), generate


def _pointer(context: Any, builder: Any, kind: Any, array: Any, i: Any, j: Any, to: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, [i, j])
    return builder.bitcast(pointer, to.as_pointer())
