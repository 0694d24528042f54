"""Writes that read what they have just written. PyTorch notices only some, and runs the rest one element at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine import observer
from engine.layout import Layout, Shape
from engine.layout.ordering import broadcast_strides, innermost_run, stride_order
from engine.message import message
from engine.tensor.storage import Array
from engine.tensor.tensor import Tensor

_MOST_STEPS = 50_000
_VECTOR_BYTES = 64
"""A contiguous run this long may be done in one go, depending on the processor."""


def _may_collide(target: Tensor, operand: Any) -> bool:
    if (
        not isinstance(operand, Tensor)
        or operand._storage is not target._storage
        or operand._dtype is not target._dtype
        or operand._conjugated  # it is read from a copy
    ):
        return False
    ours, theirs = target._layout, operand._layout
    if ours == theirs:
        return ours.may_overlap()
    return ours.offset < theirs.extent and theirs.offset < ours.extent


def _places(shape: Shape, strides: Shape, offset: int, order: Sequence[int]) -> Array:
    """Each element's place in the storage, in the order of visiting."""
    places = np.array(offset)
    for dim in reversed(order):
        places = np.add.outer(places, strides[dim] * np.arange(shape[dim]))
    return places.ravel()


def in_sequence(target: Tensor, operands: Sequence[Any], arrays: Sequence[Any], kernel: Callable[..., Any]) -> Any:
    """`kernel(*arrays)` as it comes out when each element is written into `target` before the next is read."""
    at_once = kernel(*arrays)
    layout, shape, buffer = target._layout, target._layout.shape, target._storage._buffer
    if buffer is None or target._storage._dtype is not target._dtype or np.shape(at_once) != shape:
        return at_once
    if layout.numel < 2 or not any(_may_collide(target, operand) for operand in operands):
        return at_once

    tensors = [target, *[operand for operand in operands if isinstance(operand, Tensor)]]
    all_strides = [broadcast_strides(tensor._layout, shape) for tensor in tensors]
    order = stride_order(shape, all_strides)

    def places(of: Layout) -> Array:
        return _places(shape, broadcast_strides(of, shape), of.offset, order)

    written, steps = places(layout), np.arange(layout.numel)
    read = [places(operand._layout) if _may_collide(target, operand) else None for operand in operands]
    first_write = np.full(len(buffer), layout.numel)
    first_write[written[::-1]] = steps[::-1]
    if not any(each is not None and (first_write[each] < steps).any() for each in read):
        return at_once
    if layout.numel > _MOST_STEPS:
        observer.current.halt("unsupported", message("engine.overlapping_write"))

    memory = buffer.astype(target._dtype.working)
    columns = [np.broadcast_to(array, shape).transpose(order[::-1]).ravel() for array in arrays]
    for step, place in enumerate(written):
        elements = [
            column[step] if each is None else memory[each[step]] for column, each in zip(columns, read, strict=True)
        ]
        memory[place] = np.asarray(kernel(*map(np.asarray, elements))).astype(target._dtype.numpy)
    result = memory[_places(shape, layout.strides, layout.offset, range(len(shape))[::-1])].reshape(shape)
    same = np.array_equal(result, np.asarray(at_once, target._dtype.numpy).astype(result.dtype), equal_nan=True)
    if not same and innermost_run(shape, all_strides, order) * target._dtype.itemsize >= _VECTOR_BYTES:
        observer.current.halt("unsupported", message("engine.overlapping_write"))
    return result
