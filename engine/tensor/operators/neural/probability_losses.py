"""Losses that compare two probabilities element by element."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.autograd.derivatives import Needs, derivative
from engine.layout import broadcast_shapes, elementwise_layout, preserved_layout
from engine.layout.ordering import SCALAR
from engine.tensor.kernels import live_values
from engine.tensor.operators.neural.activations import logsigmoid
from engine.tensor.operators.neural.declaring import functional, require_floating
from engine.tensor.operators.neural.fusion import fused_derivative, fused_gradient
from engine.tensor.operators.neural.losses import (
    check_same_dtype,
    chosen_reduction,
    fused_loss,
    per_element,
    reduced,
    two_alike,
)
from engine.tensor.operators.scalar_arithmetic import over, plus
from engine.tensor.samples import call
from engine.tensor.tensor import Tensor
from engine.tensor.writing import check_castable


def _weighted(grad: Any, weight: Any) -> Any:
    return grad if weight is None else grad * weight


def _log_loss_slope(grad: Tensor, needs: Needs, self: Tensor, target: Tensor, weight: Any, reduction: str) -> Tensor:
    return (
        (self - target) * _weighted(per_element(grad, self, reduction), weight) / ((1 - self) * self).clamp_min(1e-12)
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
    check_same_dtype(input, target)
    require_floating(input, "binary_cross_entropy")
    _check_probabilities(live_values(input), live_values(target))

    def kernel(x: Any, y: Any, weight: Any) -> Any:
        return _weighted((y - 1) * np.maximum(np.log1p(-x), -100) - y * np.maximum(np.log(x), -100), weight)

    result = fused_loss(kernel, (input, target, weight), preserved_layout(input._layout), input._dtype, reduction, True)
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


@functional(sample=two_alike)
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
    result = fused_loss(kernel, (input, target, weight, pos_weight), layout, target._dtype, reduction, False)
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
