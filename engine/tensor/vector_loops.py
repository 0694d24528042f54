"""Results that depend on whether a kernel meets an element in a vector register or alone, as those for NaN can.

PyTorch's loops take a contiguous run a few registers at a time, and what is left over one by one. How wide a register
is depends on the processor, so a result that differs between the widths is refused.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import nan, prod

import numpy as np

from engine.layout import Shape
from engine.layout.ordering import broadcast_strides, innermost_run, stride_order
from engine.tensor.kernels import Kernel, elementwise
from engine.tensor.refusals import unsupported
from engine.tensor.storage import Array
from engine.tensor.tensor import Tensor

REGISTER_BYTES = (32, 64)
"""AVX2 and AVX-512."""


def agreed(name: str, result: Array, other: Array) -> Array:
    """The result, if two kernels that PyTorch chooses between by processor both give it."""
    if not np.array_equal(result, other, equal_nan=True):
        unsupported(name)
    return result


def _taken_in_registers(operands: Sequence[Tensor], register_bytes: int) -> Array:
    """A mask of the elements that an elementwise loop takes two registers at a time."""
    shape = operands[0]._layout.shape
    all_strides = [broadcast_strides(operand._layout, shape) for operand in operands]
    order = stride_order(shape, all_strides)
    run = innermost_run(shape, all_strides, order)
    if not run or sum(_stands_still(shape, strides, order) for strides in all_strides) > 1:
        return np.zeros(shape, np.bool_)
    step = 2 * register_bytes // operands[0]._dtype.itemsize
    in_visiting_order = np.arange(prod(shape)) % run < run - run % step
    return in_visiting_order.reshape([shape[dim] for dim in order[::-1]]).transpose(np.argsort(order[::-1]))


def _stands_still(shape: Shape, strides: Shape, order: Sequence[int]) -> bool:
    return strides[next(dim for dim in order if shape[dim] > 1)] == 0


def split_by_register(alone: Kernel, in_register: Kernel, input: Tensor) -> Tensor:
    """An elementwise kernel whose two forms differ only in rounding, as the narrower register takes it."""

    def kernel(x: Array) -> Array:
        if x.size < 2 or x.shape != input.shape:
            return np.asarray(alone(x))
        return np.where(_taken_in_registers([input], REGISTER_BYTES[0]), np.asarray(in_register(x)), alone(x))

    return elementwise(kernel, input)


def split_at_nan(
    name: str, alone: Kernel, in_register: Kernel, also_at: float = nan
) -> Callable[[Tensor, Tensor], Tensor]:
    """An elementwise `(grad, input)` kernel whose two forms differ where the input is NaN, or is `also_at`."""

    def apply(grad: Tensor, input: Tensor) -> Tensor:
        def kernel(g: Array, x: Array) -> Array:
            usual, missing = alone(g, x), np.isnan(x) | (x == also_at)
            if not missing.any():
                return usual
            narrow, wide = (
                np.where(missing & _taken_in_registers((grad, input), width), np.asarray(in_register(g, x)), usual)
                for width in REGISTER_BYTES
            )
            return agreed(f"{name}(<NaN>).backward()", narrow, wide)

        return elementwise(kernel, grad, input)

    return apply
