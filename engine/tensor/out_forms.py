"""The `out=` form of any operator: compute as usual, then write the results into the tensors given."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from engine.autograd.mode import mode
from engine.layout import Layout, elementwise_layout, fresh_layout
from engine.layout.ordering import SCALAR
from engine.tensor.kernels import operand_layout
from engine.tensor.out_dtypes import check_out_dtypes
from engine.tensor.out_kernels import computed_for
from engine.tensor.out_signatures import check_takes_out
from engine.tensor.results import NamedResult, named_result
from engine.tensor.tensor import Tensor, tracks
from engine.tensor.warning import warn
from engine.tensor.writing import (
    assign,
    check_distinct_elements,
    check_no_overlap,
    deferring,
    finish_write,
    grow,
)


def _is_row_times_matrix(name: str, args: Sequence[Any]) -> bool:
    """PyTorch resizes the target to one row, whatever its shape, and then squeezes it."""
    return name == "matmul" and [arg.ndim for arg in args] == [1, 2]


def _writes(name: str, args: Sequence[Any]) -> int:
    """How many writes to `out` PyTorch counts."""
    return 2 if name == "nanmean" or _is_row_times_matrix(name, args) else int(name != "kron")


@functools.cache
def _named_for_out(result_type: type[NamedResult]) -> type[NamedResult]:
    return named_result(f"{result_type.__name__.rpartition('.')[2]}_out", *result_type.__match_args__)


def _resized_layout(name: str, result: Tensor, args: Sequence[Any], kwargs: dict[str, Any]) -> Layout:
    """`stack` resizes its target before it looks at the inputs' strides, unless the new dim is the last."""
    if name == "stack" and (args[1] if len(args) > 1 else kwargs.get("dim", 0)) not in (-1, result.ndim - 1):
        return fresh_layout(result.shape)
    if name in ("cholesky_solve", "kron", "matmul", "matrix_power", "slice_scatter"):
        return fresh_layout(result.shape)
    if name in ("deg2rad", "rad2deg"):  # a product with a number
        return elementwise_layout([operand_layout(args[0], result._dtype), SCALAR])
    if name == "nan_to_num":
        return elementwise_layout([args[0]._layout]) if result._dtype.is_floating_point else fresh_layout(result.shape)
    if name == "conj_physical":
        return elementwise_layout([result._layout])
    if name == "take":
        return elementwise_layout([(args[1] if len(args) > 1 else kwargs["index"])._layout])
    return result._layout


def write_out(name: str, forward: Callable[..., Any], out: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """An `out` of another shape is resized, and then takes the result's strides."""
    check_takes_out(name, out, args, kwargs)

    returned, recordings = deferring(computed_for, out, name, forward, args, kwargs)
    results, targets = ((value,) if isinstance(value, Tensor) else value for value in (returned, out))
    if isinstance(out, Tensor) != isinstance(returned, Tensor) or len(targets) != len(results):
        wanted = "Tensor" if isinstance(returned, Tensor) else f"tuple of {len(results)} Tensors"
        raise TypeError(f"{name}(): argument 'out' must be {wanted}, not {type(out).__name__}")
    if recordings or (mode.grad_enabled and any(map(tracks, targets))):
        raise RuntimeError(
            f"{name}(): functions with out=... arguments don't support automatic differentiation, "
            "and an argument requires grad."
        )
    operands = [item for arg in (*args, *kwargs.values()) for item in (arg if isinstance(arg, list | tuple) else [arg])]
    check_out_dtypes(name, args, kwargs, results, targets)
    for target, result in zip(targets, results, strict=True):
        if target._layout.shape != result._layout.shape or _is_row_times_matrix(name, args):
            if target._layout.numel:
                warn(f"An output with one or more elements was resized, to {list(result.shape)}. Pass an empty one.")
            layout = _resized_layout(name, result, args, kwargs)._replace(offset=target._layout.offset)
            room = len(args[1]) if name == "addmv" and len(args) > 1 else 0  # its result can be narrower than that
            grow(target._storage, max(layout.extent, room) * target._dtype.itemsize)
            target._layout = layout
        check_distinct_elements(target)
        for operand in operands:
            check_no_overlap(target, operand)
        assign(target, result)
        finish_write(target)
        if target._counter is not None:
            target._counter.value += _writes(name, args) - 1
    if isinstance(returned, NamedResult):
        return _named_for_out(type(returned))(targets)
    return out if isinstance(returned, Tensor) else tuple(targets)
