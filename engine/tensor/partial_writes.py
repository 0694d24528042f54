"""What an in-place operator leaves behind when it fails half-way: the elements that it had reached are written."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from engine import observer
from engine.layout import Layout, Shape
from engine.layout.ordering import stride_order
from engine.tensor.kernels import live_values
from engine.tensor.storage import Array
from engine.tensor.tensor import Tensor
from engine.tensor.writing import update


def write_until(
    failing: Array, target: Tensor, key: Any, new: Any, operand_strides: Sequence[Shape] = (), accumulate: bool = False
) -> None:
    """Carry out `target[key] = new` up to the first element that is `failing`. The version stays as it was.

    Elements are visited in the order that `operand_strides` give an elementwise loop, or else in reading order.
    """
    new = live_values(new) if isinstance(new, Tensor) else new
    if new is None:
        return

    def kernel(memory: Array) -> None:
        places = np.arange(memory.size).reshape(memory.shape)[key]
        order = stride_order(places.shape, operand_strides)[::-1]
        flat, stops, amounts = (
            np.broadcast_to(part, places.shape).transpose(order).ravel() for part in (places, failing, new)
        )
        done = stops.argmax()
        reached = np.unravel_index(flat[:done], memory.shape or (1,))
        if accumulate:
            np.add.at(np.atleast_1d(memory), reached, amounts[:done])
        else:
            np.atleast_1d(memory)[reached] = amounts[:done]

    if prod(target._layout.shape):
        update(target, kernel)
        observer.current.wrote(target)


def scatter_order(shape: Shape, dim: int, layouts: Sequence[Layout]) -> Array:
    """The flat positions of an index of this shape, in the order in which a scatter along `dim` visits them.

    The other dims make an elementwise loop. It takes a whole row of that for each step along `dim`, unless `dim` is
    the last, which is then innermost.
    """
    squashed = tuple(1 if d == dim else size for d, size in enumerate(shape))
    all_strides = [layout.strides or (0,) for layout in layouts]
    order = [d for d in stride_order(squashed, all_strides) if squashed[d] > 1]
    row = 0 if dim == len(shape) - 1 else min(len(order), 1)
    while 0 < row < len(order) and all(
        strides[order[row]] == strides[order[row - 1]] * shape[order[row - 1]] for strides in all_strides
    ):
        row += 1
    inner_to_outer = [*order[:row], dim, *order[row:]]
    inner_to_outer += [d for d in range(len(shape)) if d not in inner_to_outer]
    return np.arange(prod(shape)).reshape(shape).transpose(inner_to_outer[::-1]).ravel()


def first_stray(index: Array, size: int, dim: int, layouts: Sequence[Layout]) -> int:
    """The first index outside `range(size)` that a scatter or gather meets. There must be one."""
    picks = index.ravel()[scatter_order(index.shape or (1,), dim, layouts)]
    return int(picks[((picks < 0) | (picks >= size)).argmax()])
