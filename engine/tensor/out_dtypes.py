"""What each operator does when its `out=` tensor has another dtype than its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.layout.reshaping import has_even_rows
from engine.tensor.dtypes import DType, bool_, can_cast, int64, uint8
from engine.tensor.name_sets import name_set
from engine.tensor.refusals import unsupported
from engine.tensor.tensor import Tensor
from engine.tensor.writing import check_castable

COMPUTED_IN_IT = name_set("""
    arange cumprod cumsum empty eye full linspace logspace nanmean nansum ones prod rand randint randn randperm range
    sum zeros
""")
"""They take it as their `dtype`."""
_CAST = name_set("""
    acos acosh add addcdiv addcmul addr arccos arccosh arcsin arcsinh arctan arctan2 arctanh asin asinh atan atan2 atanh
    bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign cos cosh deg2rad diff digamma div
    divide eq erf erfc erfinv exp exp2 expit expm1 floor_divide fmax fmin fmod gammaln gcd ge ger greater greater_equal
    gt hypot kron lcm le less less_equal lgamma log log10 log1p log2 logaddexp logical_and logical_not logical_or
    logical_xor logit lt maximum minimum mul multiply ne normal normalize not_equal outer pinv pow psi rad2deg
    reciprocal remainder rsqrt sigmoid sin sinc sinh sqrt square std sub subtract tan tanh threshold true_divide var
    xlogy
""")
_JOINED = name_set("cat column_stack concat concatenate dstack hstack row_stack stack vstack")
_FOUND = "Found dtype {found.label} but expected {wanted.label}"
_EXPECTED = "Expected out tensor to have dtype {wanted}, but it has {found}"
_TENSORDOT = "tensordot: Expected the output tensor to have dtype {wanted.label}, not {found.label}"
_DOT = "result dtype {found.label} does not match that of the vectors, {wanted.label}"
_NOT_CASTABLE = "Expected canCast( typeMetaToScalarType(self.dtype()), typeMetaToScalarType(out.dtype())) to be true"
_REFUSED = {
    _FOUND: """
        abs absolute bitwise_not ceil conj_physical fix floor frac gelu hardshrink neg negative round sgn sign
        softshrink trunc
    """,
    _EXPECTED: """
        addmm addmv aminmax argmax argmin argsort baddbmm bmm cholesky cross det diag eigvalsh gather index_add
        index_copy inv inverse isin linear log_softmax matrix_power max min mm msort norm qr scatter scatter_add
        scatter_reduce slice_scatter softmax solve sort svdvals take_along_dim topk tril triu vector_norm
    """,
    _TENSORDOT: "tensordot",
    _DOT: "dot vdot",
    "{name} does not support non-boolean outputs.": "isneginf isposinf signbit",
    "{name} only supports bool tensor for its result, not {found.label}": "all any",
    "{name}(): self and result must have one dtype, not {wanted.label} and {found.label}": "index_select masked_select",
    "{name}(): self and out expected to have one dtype, not {wanted.label} and {found.label}": "take",
    "{name}(): expected out tensor to have dtype {wanted.c_name}, not {found.c_name}": "multi_dot",
    "{name}(): Expected floating point type for the result, not {found.label}": "logsumexp",
    "{name}() out tensor must be of the input's dtype": "nanquantile quantile",
    "{name}: dtype of out: {found.label} should be the input's, {wanted.label}": "nan_to_num",
    "{name} is not yet implemented for tensors of different dtypes.": "heaviside",
    "{name} expects Long tensor out, got: {found.label}": "multinomial",
    "linalg.{name} expected out tensor dtype {wanted.label}, not {found.label}": "matrix_norm",
    "Expected the dtype for input and out to match, not {wanted.label} and {found.label}": "amax amin",
    "Expected tensor for 'values' to have the input's dtype, {wanted.label}": "median nanmedian",
    "Expected out type to be {wanted.label}, not {found.label}": "where",
    "Expected self.dtype() == output.dtype() to be true": "narrow_copy",
    "output values must be of the input's dtype, {wanted.label}": "kthvalue",
    "expected scalar type '{wanted.label}' but got '{found.label}'": "mode",
    "expected scalar_type {wanted.label} but found {found.label}": "cummax cummin logcumsumexp",
    "torch.searchsorted(): output tensor's dtype is wrong: it must be {wanted.label}": "bucketize searchsorted",
    "torch.histogram: input tensor and hist tensor must have one dtype": "histc",
    "the output given to float_power has dtype {found.label}, not {wanted.label}": "float_power",
    "self and mat2 must have the same dtype, but got {found.label} and {wanted.label}": "addbmm",
    "nonzero: Expected out tensor to have dtype Long, not {found.label}": "nonzero",
}
_REFUSALS = {name: text for text, names in _REFUSED.items() for name in names.split()}


def _product_refusal(left: Tensor, right: Tensor, target: Tensor) -> str:
    """A product with a vector is added to its own `out`, if that has the right size."""
    if left.ndim == right.ndim == 1:
        return _DOT
    if (left.ndim, right.ndim) == (2, 1):
        is_added = target.ndim < 2 and target.numel() == len(left)
    else:
        batch = left if right.ndim == 1 else right.mT
        is_added = min(left.ndim, right.ndim) == 1 and batch.ndim > 2 and has_even_rows(batch._layout)
    return "addmv input tensors must have one dtype, not {found.label} and {wanted.label}" if is_added else _EXPECTED


def _ends_in_a_copy(power: int) -> bool:
    """`matrix_power` otherwise writes its last product or its inverse straight into `out`."""
    return power in (0, 1) or (abs(power) > 2 and power.bit_count() == 1)


def _refusal(name: str, operands: Sequence[Any], options: dict[str, Any], wanted: DType, target: Tensor) -> str | None:
    """The error for an `out` of another dtype, or None if the result is cast to it."""
    tensors = [operand for operand in (*operands, *options.values()) if isinstance(operand, Tensor)]
    castable = can_cast(wanted, target._dtype)
    match name:
        case "matmul" | "mv":
            return _product_refusal(tensors[0], tensors[1], target)
        case "clamp" | "clamp_max" | "clamp_min" | "clip":
            return _FOUND if len(tensors) == 1 else None
        case "lerp":
            return _FOUND if len(tensors) == 3 and tensors[2].ndim else None
        case "inner":
            return _TENSORDOT if all(tensor.ndim for tensor in tensors) else None
        case "max" | "min" if len(tensors) == 2:
            return None
        case "max" | "min" if len(operands) + len(options) == 1:
            return None if castable else _NOT_CASTABLE
        case "diag" if tensors[0].ndim == 1 and not castable:
            return "diag: result type {wanted.label} can't be cast to the dtype of `out`, {found.label}"
        case "matrix_power" if not castable:
            return "matrix_power: Expected result to be safely castable from {wanted.label}, not to be {found.label}"
        case "matrix_power" if _ends_in_a_copy(options.get("n", operands[-1])):
            return None
        case "logsumexp" if castable:
            return None
        case "mean" | "nanmean" if options.get("dtype") is None:  # a sum of whole numbers, divided in place
            return "result type Float can't be cast to the desired output type {found.label}"
        case _ if name == "mean" or name in COMPUTED_IN_IT:
            return _EXPECTED
    if name not in _REFUSALS and name not in _CAST:
        unsupported(f"{name}(out=<another dtype>)")
    return _REFUSALS.get(name)


def check_out_dtypes(
    name: str, args: Sequence[Any], kwargs: dict[str, Any], results: Sequence[Tensor], targets: Sequence[Tensor]
) -> None:
    """Raise unless each result is cast to its target."""
    if name in ("median", "nanmedian") and targets[1]._dtype is not int64:
        raise RuntimeError(f"Expected tensor for argument #1 'indices' to be Long, not {targets[1]._dtype.label}")
    if name == "kthvalue" and targets[0]._dtype is results[0]._dtype and targets[1]._dtype is not int64:
        raise RuntimeError(f"output indices must be of dtype Long, not {targets[1]._dtype.label}")
    for result, target in zip(results, targets, strict=True):
        _check_dtype(name, args, kwargs, result, target)


def _check_dtype(name: str, args: Sequence[Any], kwargs: dict[str, Any], result: Tensor, target: Tensor) -> None:
    wanted, found = result._dtype, target._dtype
    if wanted is found or name == "bernoulli" or (name in ("all", "any") and found in (bool_, uint8)):
        return
    if name in _JOINED:
        if not can_cast(wanted, found):
            raise TypeError(f"torch.cat(): input types can't be cast to the desired output type {found.label}")
        return
    text = _refusal(name, args, kwargs, wanted, target)
    if text is not None:
        raise RuntimeError(text.format(name=name, found=found, wanted=wanted))
    check_castable(result, target)
