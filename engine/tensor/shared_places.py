"""Writes into a tensor whose elements share places in memory, as the windows of `unfold` do.

PyTorch leaves these undefined. An elementwise loop is followed step by step, in `overlapping`. The other kernels read
and write in orders of their own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.tensor.kernels import live_values
from engine.tensor.refusals import unsupported
from engine.tensor.storage import Array, ledger
from engine.tensor.tensor import Tensor


def may_share_memory(first: Tensor, second: Tensor) -> bool:
    ours, theirs = first._layout, second._layout
    return first._storage is second._storage and ours.offset < theirs.extent and theirs.offset < ours.extent


def check_unshared(name: str, target: Tensor, source: Any) -> None:
    """For an overlap that PyTorch does not notice, so that its kernel reads what it may have written."""
    if isinstance(source, Tensor) and may_share_memory(target, source):
        ours, theirs = live_values(target), live_values(source)
        if ours is not None and theirs is not None and np.shares_memory(ours, theirs):
            unsupported(f"{name}(<an operand that shares the tensor's memory>)")


def has_windows(tensor: Tensor) -> bool:
    """Whether elements may overlap in another way than by being expanded."""
    return tensor._layout.may_overlap() and not tensor._layout.repeats_elements()


def _differ(first: Array, second: Array) -> Array:
    return np.asarray((first != second) & ((first == first) | (second == second)))


def settle_shared_places(
    name: str, input: Tensor, result: Tensor, written: Callable[[], Any] = lambda: True, reads: bool = True
) -> None:
    """Make `result` show each write in all the elements that share its place, or refuse if their order would matter.

    `written()` is a mask of the elements that the kernel writes, and it `reads` them first or just replaces them.
    """
    old, new = live_values(input), live_values(result)
    if old is None or new is None or old.shape != new.shape:
        return
    places = np.tensordot(input._layout.strides, np.indices(old.shape), 1)
    which, mask = np.unique(places, return_inverse=True)[1], np.broadcast_to(written(), old.shape)
    writes, latest = np.bincount(which[mask], minlength=old.size)[which], np.zeros(old.size, new.dtype)
    latest[which[mask]] = new[mask]
    if (mask & (writes > 1) & _differ(new, old if reads else latest[which])).any():
        unsupported(f"{name}_(<a tensor whose elements overlap>)")
    new[writes > 0] = latest[which][writes > 0]


def sparing_shared_places(
    name: str, input: Tensor, result: Tensor, written: Callable[[], Any] = lambda: True, reads: bool = True
) -> Tensor:
    """The result, settled if it is to be written over `input`."""
    if ledger.overwriting is input and has_windows(input):
        settle_shared_places(name, input, result, written, reads)
    return result
