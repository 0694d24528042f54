"""Variants of ReLU. Most save their input; an in-place one saves a copy of it, or else its result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.autograd.derivatives import Needs
from engine.layout import Layout, elementwise_layout, preserved_layout
from engine.tensor.dtype_checks import NUMBERS, require
from engine.tensor.kernels import Kernel, compute, elementwise
from engine.tensor.operators.neural.declaring import functional, require_floating
from engine.tensor.operators.neural.fusion import fused_derivative
from engine.tensor.samples import call
from engine.tensor.tensor import Tensor
from engine.tensor.writing import in_place

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def maybe_in_place(forward: Callable[[Tensor], Tensor], input: Tensor, inplace: bool) -> Tensor:
    return in_place(forward)(input) if inplace else forward(input)


def on_floats(kernel: Kernel, input: Tensor, kernel_name: str) -> Tensor:
    require_floating(input, kernel_name)
    return elementwise(kernel, input)


def grad_first(grad: Tensor, input: Tensor) -> Layout:
    return elementwise_layout([grad._layout, input._layout])


def input_first(grad: Tensor, input: Tensor) -> Layout:
    return grad_first(input, grad)


def _leaky_slope(grad: Tensor, needs: Needs, negative_slope: float, self: Any = None, result: Any = None) -> Tensor:
    if self is None and negative_slope < 0:
        raise RuntimeError(
            "In-place leakyReLu backward calculation is triggered with a negative slope, which loses the sign"
        )
    return grad.where((result if self is None else self) > 0, grad * negative_slope)


leaky_relu_backward = fused_derivative("LeakyReluBackward0", layout=input_first)(_leaky_slope)
leaky_relu_in_place_backward = fused_derivative("LeakyReluBackward1", ["result"], input_first, result="self")(
    _leaky_slope
)


@functional(sample=lambda draw: call(draw.x, 0.25))
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: Any = False) -> Tensor:
    """The input, scaled down where it is negative."""

    def forward(input: Tensor) -> Tensor:
        result = on_floats(lambda x: np.where(x > 0, x, x * negative_slope), input, "leaky_relu_cpu")
        if inplace:
            return leaky_relu_in_place_backward.record(result, (input,), negative_slope=negative_slope, result=result)
        return leaky_relu_backward.record(result, (input,), negative_slope=negative_slope, self=input)

    return maybe_in_place(forward, input, inplace)


def _elu_slope(
    grad: Tensor, needs: Needs, alpha: float, scale: float, input_scale: float, self: Any = None, result: Any = None
) -> Tensor:
    if self is None:
        return (grad * scale).where(result > 0, grad * input_scale * (result + alpha * scale))
    return (grad * scale).where(
        self > 0, grad * (input_scale * alpha * scale) * (self.where(self < 0, 0) * input_scale).exp()
    )


_ELU_NODES = {
    name: [
        fused_derivative(
            f"{name}Backward{form}", [saved], grad_first, "EluBackwardBackward0", **{saved: "self_or_result"}
        )(_elu_slope)
        for form, saved in enumerate(["self", "result"])
    ]
    for name in ("Elu", "Celu")
}


def _exponential(name: str, input: Tensor, alpha: float, scale: float, input_scale: float, inplace: bool) -> Tensor:
    def forward(input: Tensor) -> Tensor:
        result = on_floats(lambda x: scale * np.where(x > 0, x, alpha * np.expm1(x * input_scale)), input, "elu_cpu")
        saved = {"result": result} if inplace else {"self": input}
        node = _ELU_NODES[name][bool(inplace)]
        return node.record(result, (input,), alpha=alpha, scale=scale, input_scale=input_scale, **saved)

    return maybe_in_place(forward, input, inplace)


@functional()
def elu(input: Tensor, alpha: float = 1.0, inplace: Any = False) -> Tensor:
    """The input where it is positive, else `alpha * (exp(x) - 1)`."""
    return _exponential("Elu", input, alpha, 1, 1, inplace)


@functional(in_torch=True)
def selu(input: Tensor, inplace: Any = False) -> Tensor:
    """ELU, scaled so that it keeps mean and variance."""
    return _exponential("Elu", input, _SELU_ALPHA, _SELU_SCALE, 1, inplace)


@functional(in_torch=True, sample=lambda draw: call(draw.x, 2.0))
def celu(input: Tensor, alpha: float = 1.0, inplace: Any = False) -> Tensor:
    """ELU with a slope that is continuous at zero."""
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0 for CELU")
    return _exponential("Celu", input, alpha, 1, 1 / alpha, inplace)


@fused_derivative("HardtanhBackward0", layout=grad_first)
def hardtanh_backward(grad: Tensor, needs: Needs, self: Tensor, min_val: float, max_val: float) -> Tensor:
    return grad.where((self > min_val) & (self < max_val), 0)


@functional()
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: Any = False) -> Tensor:
    """The input, clamped to a range."""
    if min_val > max_val:
        raise ValueError(f"min_val ({min_val}) cannot be greater than max_val ({max_val})")
    if input._dtype.name == "bool":
        raise RuntimeError("Bool inputs not supported for hardtanh")
    if not input._dtype.is_signed and min_val <= -1:
        raise RuntimeError("cannot do hardtanh on an unsigned type with negative limits")

    def forward(input: Tensor) -> Tensor:
        layout = preserved_layout(input._layout)
        result = compute(lambda x: np.clip(x, min_val, max_val), (input,), layout, input._dtype)
        return hardtanh_backward.record(result, (input,), self=input, min_val=min_val, max_val=max_val)

    return maybe_in_place(forward, input, inplace)


@functional()
def relu6(input: Tensor, inplace: Any = False) -> Tensor:
    """The input, clamped between 0 and 6."""
    return hardtanh(input, 0.0, 6.0, inplace)


def _threshold_slope(grad: Tensor, needs: Needs, self: Tensor, threshold: float) -> Tensor:
    return grad.where(~(self <= threshold), 0)


_THRESHOLD_NODES = [
    fused_derivative(f"ThresholdBackward{form}", layout=input_first)(_threshold_slope) for form in (0, 1)
]


@functional(in_torch=True, sample=lambda draw: call(draw.tensor(dtype="float32"), 1, 2))
def threshold(input: Tensor, threshold: float, value: float, inplace: Any = False) -> Tensor:
    """The input where it is above `threshold`, else `value`."""

    def forward(input: Tensor) -> Tensor:
        require(NUMBERS, "threshold_cpu", input._dtype)
        result = elementwise(lambda x: np.where(x <= threshold, value, x), input)
        return _THRESHOLD_NODES[bool(inplace)].record(result, (input,), self=input, threshold=threshold)

    return maybe_in_place(forward, input, inplace)
