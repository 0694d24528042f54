"""Autocast on the CPU: inside its block, some operators first convert their arguments to one dtype."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.autograd.mode import mode, recording
from engine.tensor.devices import CPU
from engine.tensor.dtypes import DType, float32, float64
from engine.tensor.name_sets import name_set
from engine.tensor.refusals import unsupported
from engine.tensor.tensor import Tensor

_LOWERED = name_set("""
    addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d linear matmul mm
    prelu scaled_dot_product_attention vecdot
""")
_IN_FLOAT32 = name_set("""
    adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits cdist
    cholesky cosine_embedding_loss cross_entropy eigvalsh grid_sample huber_loss inv inverse kl_div l1_loss
    margin_ranking_loss max_pool3d max_unpool2d mse_loss nll_loss pinverse prod qr quantile smooth_l1_loss solve svdvals
    trace triplet_margin_loss fft fft2 fftn ifft ifft2 ifftn irfft irfft2 irfftn polar rfft rfft2 rfftn stft
    view_as_complex cholesky_inverse cholesky_solve ctc_loss hinge_embedding_loss poisson_nll_loss
""")
_WIDEST = name_set("cat concat concatenate index_copy stack")
_COMPOSED = name_set("einsum gaussian_nll_loss multilabel_soft_margin_loss")
"""They convert nothing themselves, but the operators that they call do."""
_UNKNOWN = name_set("affine_grid bilinear corrcoef cov inner matrix_power max_unpool1d pinv tensordot")
"""Composed in PyTorch, but not of the same calls here."""
_JOINING = name_set("cartesian_prod column_stack diff dstack hstack roll row_stack vstack")
"""They call `cat`, which matters only if it has something to convert."""
_BROADCASTING = name_set("huber_loss l1_loss mse_loss smooth_l1_loss")
"""They expand their arguments before these are converted."""


class Autocast:
    __slots__ = ("cached", "caches", "dtype")

    def __init__(self) -> None:
        self.dtype: DType | None = None
        """None while it is off."""
        self.caches = True
        self.cached: dict[int, Tensor] = {}
        """A weight is converted once, and the copy lives until the outermost block ends. By serial number."""


autocast = Autocast()


def refuse_under_autocast(name: str) -> None:
    if autocast.dtype is not None:
        unsupported(f"with torch.autocast('cpu'): {name}")


def _is_eligible(value: Any) -> bool:
    if not isinstance(value, Tensor) or value.device is not CPU:
        return False
    return value._dtype.is_floating_point and value._dtype is not float64


def _cast(value: Any, dtype: DType) -> Any:
    if isinstance(value, tuple | list):
        return type(value)([_cast(item, dtype) for item in value])
    if not _is_eligible(value) or value._dtype is dtype:
        return value
    is_weight = value._dtype is float32 and value.requires_grad and value.is_leaf and value._base is None
    if not (is_weight and autocast.caches) or mode.inference:
        return value.to(dtype)
    if value._serial not in autocast.cached:
        with recording(True):
            autocast.cached[value._serial] = value.to(dtype)
    return autocast.cached[value._serial]


def _target(name: str, operands: Sequence[Any], lowered: DType) -> DType | None:
    if name in _LOWERED:
        return lowered
    flat = [item for operand in operands for item in (operand if isinstance(operand, tuple | list) else [operand])]
    tensors = list(filter(_is_eligible, flat))
    found = {tensor._dtype for tensor in tensors}
    if name in _UNKNOWN:
        refuse_under_autocast(name)
    if found <= {float32}:
        return None
    if (
        (name in _WIDEST and found - {float32, lowered})
        or (name in _JOINING and found != {lowered})
        or (name in _BROADCASTING and len({tensor.shape for tensor in tensors}) > 1)
        or (name == "pad" and {"reflect", "replicate"} & {item for item in flat if isinstance(item, str)})
    ):
        refuse_under_autocast(name)
    return float32 if name in _IN_FLOAT32 or (name in _WIDEST and float32 in found) else None


def call_with_casts(name: str, forward: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Autocast is off while the operator itself runs."""
    lowered = autocast.dtype
    if lowered is None or name in _COMPOSED or name == "backward":
        return forward(*args, **kwargs)
    dtype = _target(name, [*args, *kwargs.values()], lowered)
    autocast.dtype = None
    try:
        if dtype is not None:  # PyTorch converts the last argument first, which orders the nodes
            kwargs = {keyword: _cast(value, dtype) for keyword, value in reversed(kwargs.items())}
            args = [_cast(value, dtype) for value in reversed(args)][::-1]
        return forward(*args, **kwargs)
    finally:
        autocast.dtype = lowered
