"""Writes into a tensor whose elements share places in memory, as the windows of `unfold` do.

PyTorch leaves these undefined. An elementwise loop is followed step by step, in `overlapping`. The other kernels read
and write in orders of their own.
"""

from __future__ import annotations

import numpy as np

from engine.tensor.kernels import live_values
from engine.tensor.refusals import unsupported
from engine.tensor.storage import ledger
from engine.tensor.tensor import Tensor


def may_share_memory(first: Tensor, second: Tensor) -> bool:
    ours, theirs = first._layout, second._layout
    return first._storage is second._storage and ours.offset < theirs.extent and theirs.offset < ours.extent


def sparing_shared_places(name: str, input: Tensor, result: Tensor) -> Tensor:
    """The result, unless it is to be written over `input` and would change a place that two elements have."""
    layout = input._layout
    if ledger.overwriting is not input or not layout.may_overlap() or layout.repeats_elements():
        return result
    old, new = live_values(input), live_values(result)
    if old is None or new is None or old.shape != new.shape:
        return result
    places = np.tensordot(layout.strides, np.indices(layout.shape), 1)
    _, which, counts = np.unique(places, return_inverse=True, return_counts=True)
    if ((counts[which] > 1) & (old != new) & ((old == old) | (new == new))).any():
        unsupported(f"{name}_(<a tensor whose elements overlap>)")
    return result
