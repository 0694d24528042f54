"""Losses that compare a prediction with a target element by element."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.autograd.derivatives import Derivative, Needs, derivative
from engine.layout import Layout, broadcast_shapes, elementwise_layout, preserved_layout
from engine.layout.ordering import SCALAR
from engine.tensor.dtypes import DType, result_type
from engine.tensor.kernels import Kernel, compute, live_values, operand_layout
from engine.tensor.operators.neural.activations import logsigmoid
from engine.tensor.operators.neural.declaring import functional, require_floating
from engine.tensor.operators.neural.fusion import contiguous_like, fused_derivative, fused_gradient
from engine.tensor.operators.scalar_arithmetic import over, plus
from engine.tensor.samples import Call, Draw, call
from engine.tensor.tensor import Tensor
from engine.tensor.writing import check_castable


def chosen_reduction(size_average: Any, reduce: Any, reduction: str) -> str:
    """The two older flags win where either is given."""
    if size_average is not None or reduce is not None:
        return "none" if reduce is False else "sum" if size_average is False else "mean"
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{reduction} is not a valid value for reduction")
    return reduction


def reduced(losses: Any, reduction: str) -> Any:
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def _per_element(grad: Tensor, self: Tensor, reduction: str) -> Tensor:
    return grad / self.numel() if reduction == "mean" else grad


def _loss(kernel: Kernel, operands: Any, layout: Layout, dtype: DType, reduction: str, keeps_buffer: bool) -> Tensor:
    """Some of PyTorch's losses reduce within their buffer of elements, so that one number keeps all of it alive."""
    if reduction == "none":
        return compute(kernel, operands, layout, dtype)
    room = (max(layout.numel, 1) if keeps_buffer else 1,)

    def total(*arrays: Any) -> Any:
        return np.sum(kernel(*arrays), dtype=np.float64) / (layout.numel if reduction == "mean" else 1)

    result = compute(total, operands, room, dtype)
    result._layout = SCALAR
    return result


def _broadcast(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if input.shape == target.shape:
        return input, target
    warnings.warn(
        f"Using a target size ({target.shape}) that is different to the input size ({input.shape}): they broadcast.",
        stacklevel=2,
    )
    shape = broadcast_shapes(input.shape, target.shape)
    return tuple(x if x.shape == shape else x.expand(shape) for x in (input, target))  # type: ignore[return-value]


def _of_difference(
    node: Derivative, name: str, kernel: Kernel, input: Tensor, target: Tensor, reduction: str, **options: float
) -> Tensor:
    input, target = _broadcast(input, target)
    dtype = input._dtype if name == "huber" else result_type(input, target)
    if not dtype.is_floating_point:
        raise NotImplementedError(f"\"{name}_cpu\" not implemented for '{dtype.label}'")
    layout = elementwise_layout([operand_layout(x, dtype) for x in (input, target)])
    result = _loss(
        lambda x, y: kernel(np.subtract(x, y, dtype=dtype.working)),
        (input, target),
        layout,
        dtype,
        reduction,
        name != "huber",
    )
    return node.record(result, (input, target), self=input, target=target, reduction=reduction, **options)


def _of_either(name: str) -> Callable[[Callable[..., Tensor]], Derivative]:
    """The target's gradient comes from the same kernel as the input's, with the two swapped."""

    def declare(slope: Callable[..., Tensor]) -> Derivative:
        kernel = fused_gradient(f"{name}BackwardBackward0", slope, ["self", "target"], contiguous_like)

        def formula(grad: Tensor, needs: Needs, self: Tensor, target: Tensor, **options: Any) -> Any:
            pairs = zip(needs, (self, target), (target, self), strict=True)
            return [kernel(grad, needs, self=x, target=y, **options)[0] if needed else None for needed, x, y in pairs]

        return derivative(f"{name}Backward0")(formula)

    return declare


def _two_alike(draw: Draw) -> Call:
    return call(
        draw.tensor((2, 3), "float32"), draw.tensor((2, 3), "float32"), reduction=draw.choice("none", "mean", "sum")
    )


@_of_either("MseLoss")
def mse_loss_backward(grad: Tensor, needs: Needs, self: Tensor, target: Tensor, reduction: str) -> Any:
    return (self - target) * (2 / self.numel() if reduction == "mean" and self.numel() else 2) * grad


@functional(sample=_two_alike)
def mse_loss(
    input: Tensor, target: Tensor, size_average: Any = None, reduce: Any = None, reduction: str = "mean"
) -> Tensor:
    """The squared difference. Shapes that differ are broadcast."""
    return _of_difference(
        mse_loss_backward, "mse", np.square, input, target, chosen_reduction(size_average, reduce, reduction)
    )


@functional(sample=_two_alike)
def l1_loss(
    input: Tensor, target: Tensor, size_average: Any = None, reduce: Any = None, reduction: str = "mean"
) -> Tensor:
    """The absolute difference."""
    input, target = _broadcast(input, target)
    return reduced((input - target).abs(), chosen_reduction(size_average, reduce, reduction))


def _huber(difference: Any, delta: float) -> Any:
    size = abs(difference)
    return np.where(size < delta, 0.5 * size * size, delta * (size - 0.5 * delta))


def _clamped(difference: Tensor, bound: float) -> Tensor:
    """Unlike `clamp`, it is flat at the bounds themselves."""
    return difference.where(difference.abs() < bound, difference.sign() * bound)


@_of_either("SmoothL1Loss")
def smooth_l1_loss_backward(
    grad: Tensor, needs: Needs, self: Tensor, target: Tensor, reduction: str, beta: float
) -> Any:
    return (_clamped(self - target, beta) / beta * _per_element(grad, self, reduction)).to(self._dtype)


@functional(sample=_two_alike)
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: Any = None,
    reduce: Any = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """Squared for differences below `beta`, absolute beyond."""
    if beta < 0:
        raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
    reduction = chosen_reduction(size_average, reduce, reduction)
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return _of_difference(
        smooth_l1_loss_backward, "smooth_l1", lambda d: _huber(d, beta) / beta, input, target, reduction, beta=beta
    )


@_of_either("HuberLoss")
def huber_loss_backward(grad: Tensor, needs: Needs, self: Tensor, target: Tensor, reduction: str, delta: float) -> Any:
    _check_same_dtype(self, target)
    return _clamped(self - target, delta) * _per_element(grad, self, reduction)


@functional(sample=_two_alike)
def huber_loss(input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    """Squared for differences below `delta`, and growing with slope `delta` beyond."""
    if delta <= 0:
        raise RuntimeError("huber_loss does not support non-positive values for delta.")
    reduction = chosen_reduction(None, None, reduction)
    check_castable(target, input)
    return _of_difference(
        huber_loss_backward, "huber", lambda d: _huber(d, delta), input, target, reduction, delta=delta
    )


def _check_same_dtype(input: Tensor, target: Tensor) -> None:
    if input._dtype is not target._dtype:
        raise RuntimeError(f"Found dtype {target._dtype.label} but expected {input._dtype.label}")


def _weighted(grad: Any, weight: Any) -> Any:
    return grad if weight is None else grad * weight


def _log_loss_slope(grad: Tensor, needs: Needs, self: Tensor, target: Tensor, weight: Any, reduction: str) -> Tensor:
    return (
        (self - target) * _weighted(_per_element(grad, self, reduction), weight) / ((1 - self) * self).clamp_min(1e-12)
    )


_log_loss_gradient = fused_gradient(
    "BinaryCrossEntropyBackwardBackward0",
    _log_loss_slope,
    ["self", "target"],
    lambda grad, input: preserved_layout(input._layout),
)


@derivative("BinaryCrossEntropyBackward0")
def binary_cross_entropy_backward(grad: Tensor, needs: Needs, **saved: Any) -> Any:
    to_target = _averaged((-saved["self"].logit()).mul_(grad), **saved) if needs[1] else None
    return _log_loss_gradient(grad, needs, **saved)[0] if needs[0] else None, to_target


def _check_probabilities(input: Any, target: Any) -> None:
    """The first element that is out of range decides which of the two is named."""
    if input is None or target is None:
        return
    outside = np.stack([~((chances >= 0) & (chances <= 1)) for chances in (input, target)], -1)
    if outside.any():
        raise RuntimeError(f"all elements of {'target' if outside.argmax() % 2 else 'input'} should be between 0 and 1")


def _averaged(slope: Tensor, self: Tensor, weight: Any, reduction: str, **unused: Any) -> Tensor:
    slope = _weighted(slope, weight)
    return over(slope, self.numel()) if reduction == "mean" else slope


@functional(sample=lambda draw: call(draw.tensor((1,), "float32"), draw.tensor((1,), "float32")))
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Any = None,
    reduce: Any = None,
    reduction: str = "mean",
) -> Tensor:
    """The log loss of probabilities."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if input.shape != target.shape:
        raise ValueError(
            f"Using a target size ({target.shape}) that is different to the input size ({input.shape}) is an error."
        )
    if weight is not None:
        weight = weight.expand(broadcast_shapes(target.shape, weight.shape))
    _check_same_dtype(input, target)
    require_floating(input, "binary_cross_entropy")
    _check_probabilities(live_values(input), live_values(target))

    def kernel(x: Any, y: Any, weight: Any) -> Any:
        return _weighted((y - 1) * np.maximum(np.log1p(-x), -100) - y * np.maximum(np.log(x), -100), weight)

    result = _loss(kernel, (input, target, weight), preserved_layout(input._layout), input._dtype, reduction, True)
    return binary_cross_entropy_backward.record(
        result, (input, target), self=input, target=target, weight=weight, reduction=reduction
    )


@fused_derivative("BinaryCrossEntropyWithLogitsBackward0", second=None)
def with_logits_backward(
    grad: Tensor, needs: Needs, self: Tensor, target: Tensor, pos_weight: Any, **saved: Any
) -> Any:
    if pos_weight is None:
        slopes = self.sigmoid() - target, -self
    else:
        positive = pos_weight * target
        slopes = (
            (plus(positive, 1) - target) * self.sigmoid() - positive,
            logsigmoid(-self) - logsigmoid(self) * pos_weight,
        )
    return [
        _averaged(slope.mul_(grad), self, **saved) if needed else None
        for slope, needed in zip(slopes, needs, strict=True)
    ]


@functional(sample=_two_alike)
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Any = None,
    reduce: Any = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The log loss of scores that have not been through a sigmoid."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if input.shape != target.shape:
        raise ValueError(f"Target size ({target.shape}) must be the same as input size ({input.shape})")
    require_floating(input, "log_sigmoid_cpu")
    check_castable(input, target)
    for factor in (pos_weight, weight):
        if factor is not None and (shape := broadcast_shapes(input.shape, factor.shape)) != input.shape:
            raise RuntimeError(f"output with shape {list(input.shape)} doesn't match the broadcast shape {list(shape)}")

    def kernel(x: Any, y: Any, weight: Any, pos_weight: Any) -> Any:
        surprise = np.logaddexp(-x, 0)
        return _weighted(
            (1 - y) * x + (surprise if pos_weight is None else surprise * (1 + (pos_weight - 1) * y)), weight
        )

    layout = elementwise_layout([SCALAR, target._layout])
    result = _loss(kernel, (input, target, weight, pos_weight), layout, target._dtype, reduction, False)
    return with_logits_backward.record(
        result, (input, target), self=input, target=target, weight=weight, pos_weight=pos_weight, reduction=reduction
    )


@functional(
    sample=lambda draw: call(
        draw.tensor((2, 3), "float32"), draw.tensor((2, 3), "float32"), reduction="batchmean", log_target=True
    )
)
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: Any = None,
    reduce: Any = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The divergence of log-probabilities from a target distribution."""
    if not (input._dtype.is_floating_point and target._dtype.is_floating_point):
        raise RuntimeError("kl_div: Integral inputs not supported.")
    if log_target:
        gap = target - input
        losses = target.exp() * gap
    else:
        cross = target * input
        losses = target.xlogy(target) - cross
    if reduction == "batchmean":
        return losses.sum() / input.size(0) if input.ndim else losses.sum()
    return reduced(losses, chosen_reduction(size_average, reduce, reduction))
