"""Operators that compute in another way when they are given `out=`, mostly in its dtype."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.tensor.dtypes import DType, can_cast, uint8
from engine.tensor.out_dtypes import COMPUTED_IN_IT
from engine.tensor.tensor import Tensor


def _log_total(dtype: DType, input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    """The exponentials have the input's precision, and their sum that of `out`."""
    peak = input.amax(dim, True)
    peak = peak.masked_fill(peak.isinf(), 0)
    total = (input - peak).exp().sum(dim, keepdim, dtype=dtype)
    return total.log().add_(peak.view(total.shape))


def _check_sum(name: str, input: Tensor, dtype: DType, given: DType | None, has_dim: bool) -> None:
    if name == "mean":
        if not has_dim and not can_cast(input._dtype, dtype):
            raise RuntimeError(f"mean.dtype_out(): input types can't be cast to the desired output type {dtype.label}")
    elif given is not None and given is not dtype:
        raise RuntimeError(f"nansum: provided dtype must match that of `out`, {dtype.label}, not be {given.label}")
    elif input.numel() and not can_cast(input._dtype, dtype) and input._dtype.is_floating_point:
        raise NotImplementedError(f"\"nansum_cpu\" not implemented for '{dtype.label}'")


def _converts_input(name: str, dtype: DType, args: Sequence[Any], result: Any) -> bool:
    input = args[0]
    if name in ("std", "var") and dtype.is_floating_point:
        if input._dtype.itemsize == 2 < dtype.itemsize and result.numel() == 1 and input.numel():
            raise RuntimeError(f"std_var_all: Unsupported dtype {input._dtype.label}")
        return True
    if name in ("all", "any"):
        return dtype is uint8 and input.numel() > result.numel()
    return name == "addbmm" and len(args) == 3 and not len(args[1])


def _differenced_length(input: Tensor, n: int = 1, dim: int = -1, prepend: Any = None, append: Any = None) -> int:
    return sum(part.size(dim) for part in (prepend, input, append) if part is not None) if n else 1


def computed_for(out: Any, name: str, forward: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """What is to be written into `out`."""
    if not isinstance(out, Tensor):
        return forward(*args, **kwargs)
    dtype, given = out._dtype, kwargs.get("dtype")
    input = args[0] if args else kwargs.get("input")
    if name in ("mean", "nanmean", "nansum") and isinstance(input, Tensor):
        _check_sum(name, input, dtype, given, len(args) > 1 or "dim" in kwargs)
        if name == "mean" and given is None and input._dtype.is_floating_point and dtype.is_floating_point:
            return forward(*args, **kwargs | {"dtype": dtype})
    if given is None and name in COMPUTED_IN_IT:
        return forward(*args, **kwargs | {"dtype": dtype})
    if name == "kron":  # which without `out` fails for some strides
        args = [arg.contiguous() for arg in args]
    result = forward(*args, **kwargs)
    if name == "diff" and not _differenced_length(*args, **kwargs):
        raise IndexError("start out of range (expected to be 0): `diff` into `out` needs a dim that is not empty")
    if not isinstance(input, Tensor) or input._dtype is dtype:
        return result
    if name == "logsumexp" and input.numel() and input._dtype.is_floating_point and dtype.is_floating_point:
        return _log_total(dtype, *args, **kwargs)
    if args and _converts_input(name, dtype, args, result):
        return forward(input.to(dtype), *args[1:], **kwargs)
    return result
