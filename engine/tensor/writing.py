"""Writes into existing tensors: the checks, the version bump, and the in-place form of any operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine import observer
from engine.autograd.derivatives import Recording, in_saving_order, save
from engine.autograd.history import check_recordable_write, rebase, replace_node
from engine.autograd.mode import mode
from engine.layout import preserved_layout
from engine.layout.ordering import broadcast_strides, stride_order
from engine.tensor.budget import budget
from engine.tensor.dtypes import can_cast
from engine.tensor.kernels import Kernel, has_values, live_values, note_lack, store
from engine.tensor.refusals import unsupported
from engine.tensor.storage import Recipe, Storage, ledger
from engine.tensor.tensor import Tensor, detached, tracks, version_of


def check_writable(target: Tensor, *operands: Any) -> None:
    """Autograd's objections to writing `target` from `operands`."""
    if target._counter is None and not mode.inference:
        raise RuntimeError("Inplace update to inference tensor outside InferenceMode is not allowed: clone it first")
    if target._storage._only_zeros:
        raise RuntimeError("ZeroTensors are immutable. Please use a clone() of the gradient that sgn gave.")
    if mode.grad_enabled and (target.requires_grad or any(map(tracks, operands))):
        check_recordable_write(target)


def check_distinct_elements(target: Tensor) -> None:
    if target._layout.repeats_elements():
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a single memory location, "
            "as after expand(). Write to a clone() of it instead."
        )


def check_no_overlap(target: Tensor, source: Any, *, same_is_fine: bool = True) -> None:
    """As in PyTorch, only an overlap of two dense tensors is noticed."""
    if not isinstance(source, Tensor) or source._storage is not target._storage or source._conjugated:
        return
    ours, theirs = target._layout, source._layout
    if source is target:
        clash = not same_is_fine
    elif ours.numel and theirs.numel and ours.is_dense() and theirs.is_dense():
        start, end = ours.offset * target._dtype.itemsize, ours.extent * target._dtype.itemsize
        other_start, other_end = theirs.offset * source._dtype.itemsize, theirs.extent * source._dtype.itemsize
        same = (start, end, ours.strides) == (other_start, other_end, theirs.strides)
        clash = start < other_end and other_start < end and not (same and same_is_fine)
    else:
        clash = False
    if clash:
        raise RuntimeError(
            "unsupported operation: some elements of the input tensor and the written-to tensor refer to a single "
            "memory location, so the result would depend on the order of the writes. Read from a clone() instead."
        )


def bump_version(target: Tensor) -> None:
    if target._counter is not None:
        target._counter.value += 1


def covers_storage(target: Tensor) -> bool:
    storage, layout = target._storage, target._layout
    return (
        target._dtype is storage._dtype
        and not target._conjugated
        and layout.numel == storage._count
        and layout.is_dense()
    )


def update(target: Tensor, kernel: Kernel, operands: Sequence[Any] = ()) -> None:
    """Let `kernel(memory, *operands)` change the target's memory, or give up its values if that cannot be done.

    This is the bare write: it makes no checks, bumps no version and tells no observer.
    """
    count = target._layout.numel
    if not count:
        return
    if target._conjugated:
        unsupported("<a write to a view that conj() gave>")
    tensors = [target, *[operand for operand in operands if isinstance(operand, Tensor)]]
    if all(map(has_values, tensors)) and (target._storage._exported or budget.spend(count)):
        arrays = [live_values(operand) if isinstance(operand, Tensor) else operand for operand in (target, *operands)]
        if all(tensor._storage._known or not tensor._layout.numel for tensor in tensors):
            with np.errstate(all="ignore"):
                kernel(*arrays)
            return
    if target._storage._exported:
        next(tensor for tensor in [*tensors[1:], target] if not has_values(tensor))._storage.refuse()
    note_lack([target], tensors)
    target._storage.forget()


def assign(target: Tensor, source: Any) -> None:
    """A bare write of a tensor, array or number that broadcasts to the target."""
    storage = target._storage
    if covers_storage(target) and (not isinstance(source, Tensor) or has_values(source)):
        recipe = source._storage._recipe if isinstance(source, Tensor) and covers_storage(source) else None
        if recipe is not None and (source._layout, source._dtype) == (target._layout, target._dtype):
            storage.follow(recipe)
            return
        if not storage._known:
            storage.follow(ZEROS)  # every value is about to be known again
    if isinstance(source, Tensor) and target._layout.may_overlap():
        shape = target._layout.shape
        order = stride_order(shape, [broadcast_strides(each._layout, shape) for each in (target, source)])
        update(target, lambda memory, new: _store_in_order(memory, new, order[::-1]), (source,))
    else:
        update(target, store, (source,))


def _store_in_order(memory: Any, new: Any, outer_to_inner: Sequence[int]) -> None:
    """Where elements share a place in memory, the one that is written last stays."""
    converted = np.empty(memory.shape, memory.dtype)
    store(converted, new)
    visited = memory.transpose(outer_to_inner)
    visited[tuple(np.indices(visited.shape).reshape(memory.ndim, -1))] = converted.transpose(outer_to_inner).ravel()


def assign_recipe(target: Tensor, recipe: Recipe) -> None:
    """A bare write of constant or random values, which stay lazy if they fill the whole storage."""
    if covers_storage(target):
        target._storage.follow(recipe)
        return
    shape, count = target._layout.shape, target._layout.numel
    update(
        target, lambda memory: store(memory, np.broadcast_to(recipe.make(count, *recipe.args), count).reshape(shape))
    )


def constant(count: int, value: float) -> Any:
    return np.asarray(value)


ZEROS = Recipe(constant, (0,))


def finish_write(
    target: Tensor, record: Callable[[Tensor], Any] | None = None, write: Callable[[], None] | None = None
) -> Tensor:
    """Carry out `write` as an in-place operator: bump the version, tell the observer and rewrite the history.

    `record(stand_in)` is to record the operator's node, with `stand_in` as its result and the target as first input.
    """
    stand_in = detached(target)
    recordings = deferring(record, stand_in)[1] if record and mode.grad_enabled else []
    return _commit(target, stand_in, recordings, write)


def deferring(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, list[Recording]]:
    """Call an operator whose result is only working space, and hold back what it records."""
    outer = mode.deferred, ledger.scratch
    recordings: list[Recording] = []
    mode.deferred, ledger.scratch = recordings, True
    try:
        return function(*args, **kwargs), recordings
    finally:
        mode.deferred, ledger.scratch = outer


def _root(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def _commit(target: Tensor, result: Tensor, recordings: list[Recording], write: Callable[[], None] | None) -> Tensor:
    """Inputs are saved before the write and the result after it. The old values of the target are saved as a copy."""
    last = result._grad_fn if recordings else None
    for node, outputs, saved in recordings:
        if node is not last:
            observer.current.recorded(node)
        for name, value in in_saving_order(saved, outputs):
            if value is target and (name == "self" or node is not last):
                value = target._clone_as(preserved_layout(target._layout))
            if value is not result:
                save(node, name, value, outputs)
                if isinstance(value, Tensor) and _root(value) is _root(target) and not mode.saved_hooks:
                    node._saved[name].keep_from_collector()  # as in `x *= x`
    if write is not None:
        write()
    bump_version(target)
    observer.current.wrote(target)
    if last is not None:
        last._expect((target,))
        rebase(target, last)
        for node, _, saved in recordings:
            for name in [name for name, value in saved.items() if value is result]:
                save(node, name, target, (target,))
    return target


def in_place(forward: Callable[..., Any], overlap: bool = False, fills: bool = False) -> Callable[..., Tensor]:
    """The in-place form of an operator: compute as usual, then write the result over the first argument.

    One that `fills` writes a single value to some elements, and does not touch the rest.
    """

    def overwrite(target: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        operands = (*args, *kwargs.values())
        check_writable(target, *operands)
        ledger.overwriting = target
        try:
            result, recordings = deferring(forward, target, *args, **kwargs)
        except RuntimeError as problem:
            # PyTorch looks for overlap after checking its arguments, but before broadcasting or choosing a kernel.
            if not overlap and (isinstance(problem, NotImplementedError) or str(problem).startswith("The size of")):
                _check_apart(target, operands)
            raise
        finally:
            ledger.overwriting = None
        if not overlap:
            _check_apart(target, operands)
        if result._layout.shape != target._layout.shape:
            raise RuntimeError(
                f"output with shape {list(target.shape)} doesn't match the broadcast shape {list(result.shape)}"
            )
        check_castable(result, target)
        if target._layout.repeats_elements() or (fills and target._layout.may_overlap()):
            return _commit(target, result, recordings, lambda: update(target, _store_changes, (result,)))
        return _commit(target, result, recordings, lambda: assign(target, result))

    return overwrite


def _check_apart(target: Tensor, operands: Sequence[Any]) -> None:
    check_distinct_elements(target)
    for operand in operands:
        check_no_overlap(target, operand)


def _store_changes(memory: Any, new: Any) -> None:
    """Where elements share a place in memory, one that was changed wins over those that were left alone."""
    changed = (memory != new) & ((memory == memory) | (new == new))
    memory[changed] = new[changed]


def check_castable(result: Tensor, target: Tensor) -> None:
    if not can_cast(result._dtype, target._dtype):
        raise RuntimeError(
            f"result type {result._dtype.label} can't be cast to the desired output type {target._dtype.label}"
        )


def in_place_view(forward: Callable[..., Any]) -> Callable[..., Tensor]:
    """The in-place form of a view operator: the tensor itself takes the view's layout."""

    def relayout(target: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        check_writable(target)
        result, recordings = deferring(forward, target, *args, **kwargs)
        target._layout = result._layout
        bump_version(target)
        for node, _, saved in recordings:  # no value has changed, so the history of a view's base stays as it is
            node._saved.update(saved)
            replace_node(target, node, 0)
            target._view_version = version_of(target)
            observer.current.recorded(node)
        return target

    return relayout


def grow(storage: Storage, nbytes: int) -> None:
    """Make room for `nbytes`, keeping what is there."""
    count = -(-nbytes // storage._dtype.itemsize)
    if count <= storage._count:
        return
    if storage._exported:
        raise RuntimeError("Trying to resize storage that is not resizable, because NumPy shares it")
    old = storage.load() if storage._count else np.empty(0, storage._dtype.numpy)
    storage._count, storage._address = count, 0
    if old is None or not storage.may_have_values:
        storage.forget()
    else:
        storage.hold(np.concatenate([old, np.zeros(count - len(old), old.dtype)]))
