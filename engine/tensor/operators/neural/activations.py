"""Smooth, shrinking and gated activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.autograd.derivatives import Needs
from engine.autograd.mode import mode, recording
from engine.layout import preserved_layout, wrap_dim
from engine.tensor.budget import FREE_BELOW
from engine.tensor.kernels import Kernel, compute, elementwise
from engine.tensor.operators.joining import cat
from engine.tensor.operators.neural.declaring import functional, require_floating
from engine.tensor.operators.neural.fusion import contiguous_like, fused_derivative
from engine.tensor.operators.neural.rectifiers import grad_first, input_first, maybe_in_place, on_floats
from engine.tensor.operators.scalar_arithmetic import plus
from engine.tensor.operators.underived import record_underived
from engine.tensor.samples import call
from engine.tensor.tensor import Tensor

_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _plain(
    name: str, summary: str, kernel: Kernel, chain: Callable[[Tensor, Tensor], Tensor], second: str | None
) -> Callable[..., Tensor]:
    """Declare an activation without options. `chain(grad, x)` is the gradient of its input."""
    node = fused_derivative(f"{name.capitalize()}Backward0", layout=grad_first, second=second)(
        lambda grad, needs, self: chain(grad, self)
    )

    def forward(input: Tensor) -> Tensor:
        return node.record(on_floats(kernel, input, f"{name}_cpu"), (input,), self=input)

    def activation(input: Tensor, inplace: Any = False) -> Tensor:
        return maybe_in_place(forward, input, inplace)

    activation.__doc__ = summary
    return functional(name)(activation)


def _mish_chain(grad: Tensor, x: Tensor) -> Tensor:
    gate = softplus(x).tanh()
    return grad * (gate + x * x.sigmoid() * (gate.new_ones(()) - gate * gate))


def _silu_chain(grad: Tensor, x: Tensor) -> Tensor:
    gate = x.sigmoid()
    return grad * gate * plus(x * (gate.new_ones(()) - gate), 1)


_plain("silu", "The input times its sigmoid.", lambda x: x * _sigmoid(x), _silu_chain, None)
_plain(
    "mish", "The input times the tanh of its softplus.", lambda x: x * np.tanh(np.logaddexp(x, 0)), _mish_chain, None
)


def _hardsigmoid_chain(grad: Tensor, x: Tensor) -> Tensor:
    slope = elementwise(lambda grad, x: np.where(abs(x) < 3, grad / 6, 0), grad, x)
    return record_underived("hardsigmoid_backward", slope, (grad, x))


_plain(
    "hardsigmoid",
    "A sigmoid made of three straight lines.",
    lambda x: np.clip(x + 3, 0, 6) / 6,
    _hardsigmoid_chain,
    None,
)
_plain(
    "hardswish",
    "The input times its hardsigmoid.",
    lambda x: x * np.clip(x + 3, 0, 6) / 6,
    lambda grad, x: (grad * (x / 3 + 0.5)).where(x < 3, grad).where(x > -3, 0),
    "HardswishBackwardBackward0",
)


def _erf(x: Any) -> Any:
    """NumPy has none. Large float32 arrays use formula 7.1.26 of Abramowitz and Stegun, which is good to 1.5e-7."""
    if x.dtype != np.float32 or x.size <= FREE_BELOW:
        return np.vectorize(math.erf, otypes=[float])(x)
    t = 1 / (1 + 0.3275911 * abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return np.copysign(1 - series * np.exp(-x * x), x)


@fused_derivative("GeluBackward0", layout=grad_first)
def gelu_backward(grad: Tensor, needs: Needs, self: Tensor, approximate: str) -> Tensor:
    square = self * self
    if approximate == "none":
        erf = (self / math.sqrt(2)).erf() if mode.grad_enabled else elementwise(_erf, self / math.sqrt(2))
        return grad * (0.5 + 0.5 * erf + self * (square * -0.5).exp() / math.sqrt(2 * math.pi))
    gate = (_GELU_SCALE * self * (1 + _GELU_CUBIC * square)).tanh()
    return grad * 0.5 * (1 + gate + self * (1 - gate * gate) * _GELU_SCALE * (1 + 3 * _GELU_CUBIC * square))


@functional(sample=lambda draw: call(draw.x, approximate=draw.choice("none", "tanh")))
def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """The input times the normal distribution function of it."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError("approximate argument must be either 'none' or 'tanh'")

    def kernel(x: Any) -> Any:
        if approximate == "none":
            return 0.5 * x * (1 + _erf(x / math.sqrt(2)))
        return 0.5 * x * (1 + np.tanh(_GELU_SCALE * (x + _GELU_CUBIC * x * x * x)))

    return gelu_backward.record(
        on_floats(kernel, input, "GeluKernelImpl"), (input,), self=input, approximate=approximate
    )


@fused_derivative("SoftplusBackward0", layout=grad_first)
def softplus_backward(grad: Tensor, needs: Needs, self: Tensor, beta: float, threshold: float) -> Tensor:
    return grad.where(self * beta > threshold, grad * (self * beta).sigmoid())


@functional()
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """A smooth ReLU: `log(1 + exp(x))`."""
    result = on_floats(
        lambda x: np.where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta), input, "softplus_cpu"
    )
    return softplus_backward.record(result, (input,), self=input, beta=beta, threshold=threshold)


@fused_derivative("LogSigmoidBackward0", layout=lambda grad, input: preserved_layout(grad._layout))
def logsigmoid_backward(grad: Tensor, needs: Needs, self: Tensor, buffer: Tensor) -> Tensor:
    return grad * (-self).sigmoid()


@functional()
def logsigmoid(input: Tensor) -> Tensor:
    """The logarithm of the sigmoid. Saves a buffer as large as the input."""
    require_floating(input, "log_sigmoid_cpu")
    result = compute(lambda x: -np.logaddexp(-x, 0), (input,), input.shape, input._dtype)
    buffer = compute(lambda x: np.exp(-abs(x)), (input,), input.shape, input._dtype)
    return logsigmoid_backward.record(result, (input,), self=input, buffer=buffer)


def _shrink_slope(grad: Tensor, needs: Needs, self: Tensor, lambd: float) -> Tensor:
    return grad.where(self.abs() > lambd, 0)


softshrink_backward = fused_derivative("SoftshrinkBackward0", layout=grad_first)(_shrink_slope)
hardshrink_backward = fused_derivative("HardshrinkBackward0", layout=grad_first)(_shrink_slope)


@functional()
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """The input, moved `lambd` towards zero."""
    if lambd < 0:
        raise RuntimeError(f"lambda must be in range [0, inf), but it is {lambd}")
    result = on_floats(lambda x: x - np.clip(x, -lambd, lambd), input, "softshrink_check")
    return softshrink_backward.record(result, (input,), self=input, lambd=lambd)


@functional(in_torch=True)
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """The input, with zeros where it is within `lambd` of zero."""
    result = on_floats(lambda x: np.where(abs(x) <= lambd, 0, x), input, "hardshrink_cpu")
    return hardshrink_backward.record(result, (input,), self=input, lambd=lambd)


@functional(sample=lambda draw: call(draw.tensor(dtype="float32")))
def softsign(input: Tensor) -> Tensor:
    """`x / (|x| + 1)`."""
    return input / (input.abs() + 1)


@functional(sample=lambda draw: call(draw.tensor(dtype="float32")))
def tanhshrink(input: Tensor) -> Tensor:
    """`x - tanh(x)`."""
    return input - input.tanh()


@fused_derivative("GluBackward0", layout=contiguous_like)
def glu_backward(grad: Tensor, needs: Needs, self: Tensor, dim: int) -> Tensor:
    value, gate = self.chunk(2, dim)
    gate = gate.sigmoid()
    return cat([grad * gate, grad * value * gate * (1 - gate)], dim)


@functional(sample=lambda draw: call(draw.tensor((2, 4, 3), "float32"), draw.integer(-3, 2)))
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along a dim, times the sigmoid of the second."""
    if not input.ndim:
        raise RuntimeError("glu does not support scalars because they cannot be halved")
    dim = wrap_dim(dim, input.ndim)
    half, odd = divmod(input.size(dim), 2)
    if odd:
        raise RuntimeError(f"Halving dimension must be even, but dimension {dim} is size {input.size(dim)}")
    require_floating(input, "glu_cpu")
    with recording(False):
        result = elementwise(
            lambda value, gate: value * _sigmoid(gate), input.narrow(dim, 0, half), input.narrow(dim, half, half)
        )
    return glu_backward.record(result, (input,), self=input, dim=dim)


@fused_derivative("PreluKernelBackward0", ["self", "weight"], input_first)
def prelu_backward(grad: Tensor, needs: Needs, self: Tensor, weight: Tensor) -> Any:
    # At 0 PyTorch takes the value from the left side, but differentiates it as on the right.
    at_zero = (grad * weight).detach() + (grad - grad.detach())
    return grad.where(self > 0, (grad * weight).where(self != 0, at_zero)), (grad * self).where(self < 0, 0)


@functional(
    in_torch=True,
    sample=lambda draw: call(draw.tensor((2, 3, 2), "float32"), draw.tensor((draw.choice(1, 3),), "float32")),
)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Leaky ReLU with a learned slope, one in all or one for each channel."""
    if input._dtype is not weight._dtype:
        raise RuntimeError(f"prelu: Type promoting not supported. Got {input._dtype.label} and {weight._dtype.label}")
    channels = input.size(1) if input.ndim > 1 else 1
    if weight.numel() not in (1, channels):
        raise RuntimeError(f"Mismatch of parameter numbers and input channel size: {weight.numel()} and {channels}")
    if weight.ndim > 1:
        raise RuntimeError(f"prelu: Expected `weight` to be a scalar or a vector, not {weight.ndim}D")
    if weight.ndim != input.ndim:
        weight = weight.reshape([weight.numel() if dim == 1 else 1 for dim in range(input.ndim)])
    result = elementwise(lambda x, slope: np.where(x > 0, x, x * slope), input, weight)
    return prelu_backward.record(result, (input, weight), self=input, weight=weight)
