"""Normalization over some dims to mean 0 and variance 1. The nodes save the input and two small statistics."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from engine import observer
from engine.autograd.derivatives import Needs
from engine.layout import Layout, Shape
from engine.tensor.dtypes import DType, float32
from engine.tensor.kernels import Form, compute_many
from engine.tensor.memory_format import suggested_format
from engine.tensor.operators.neural.declaring import functional, in_format_of, require_floating
from engine.tensor.operators.neural.fusion import contiguous_like, formatted_like, fused_derivative
from engine.tensor.operators.scalar_arithmetic import plus
from engine.tensor.refusals import unsupported
from engine.tensor.samples import call
from engine.tensor.storage import Array
from engine.tensor.tensor import Tensor
from engine.tensor.writing import update


def _standardized(x: Array, axes: Shape, eps: float) -> tuple[Array, Array, Array]:
    """With the mean and the reciprocal of the standard deviation."""
    mean = x.mean(axes, np.float64, keepdims=True).astype(x.dtype)
    centred = x - mean
    scale = (1 / np.sqrt(np.square(centred).mean(axes, np.float64, keepdims=True) + eps)).astype(x.dtype)
    return centred * scale, mean, scale


def _affine(x: Array, weight: Array | None, bias: Array | None, shape: Shape) -> Array:
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _gradients(
    grad: Tensor, needs: Needs, input: Tensor, weight: Any, shape: Shape, grouped: Shape, dims: Shape, eps: float
) -> Any:
    """Statistics are over `dims` of the input seen as `grouped`; the weight is seen as `shape`.

    They are computed again here, so that the result can be differentiated with respect to the input.
    """
    working = input.dtype if input.dtype.itemsize > 2 else float32
    x, grad = input.to(working).reshape(grouped), grad.to(working)
    centred = x - x.mean(dims, keepdim=True)
    scale = ((centred * centred).mean(dims, keepdim=True) + eps).rsqrt()
    unit, to_input = centred * scale, None
    if needs[0]:
        inner = (grad if weight is None else grad * weight.reshape(shape)).reshape(grouped)
        to_input = scale * (inner - inner.mean(dims, keepdim=True) - unit * (inner * unit).mean(dims, keepdim=True))
        to_input = to_input.reshape(input.shape)
    return to_input, *_affine_gradients(grad, needs, unit.reshape(input.shape), shape)


def _affine_gradients(grad: Tensor, needs: Needs, unit: Tensor, shape: Shape) -> Any:
    return (grad * unit).sum_to_size(shape) if needs[1] else None, grad.sum_to_size(shape) if needs[2] else None


def _per_channel(input: Tensor) -> Shape:
    return (input.size(1), *[1] * (input.ndim - 2))


def _flattened(to_input: Any, *to_parameters: Any) -> Any:
    return to_input, *(grad if grad is None else grad.reshape(-1) for grad in to_parameters)


def _statistics_dtype(input: Tensor, kernel: str, *parameters: Tensor | None) -> DType:
    """A 16-bit input may have float32 parameters. Nothing else mixes."""
    first = next((parameter._dtype for parameter in parameters if parameter is not None), input._dtype)
    if first is not input._dtype:
        if first is not float32:
            raise RuntimeError("mixed dtype (CPU): expect parameter to have the input's dtype, or float32")
        if input._dtype.working == input._dtype.numpy:
            raise RuntimeError(f"mixed dtype (CPU): all inputs must have one dtype, not {input._dtype} and {first}")
    require_floating(input, kernel)
    return first


@fused_derivative(
    "NativeLayerNormBackward0",
    ["input", "result1", "result2", "weight", "bias"],
    contiguous_like,
    grad_output="grad_out",
    result1="mean",
    result2="rstd",
)
def layer_norm_backward(
    grad: Tensor, needs: Needs, input: Tensor, weight: Any, normalized_shape: Shape, eps: float, **unused: Any
) -> Any:
    dims = tuple(range(-len(normalized_shape), 0))
    grads = _gradients(grad, needs, input, weight, normalized_shape, input.shape, dims, eps)
    return grads


def _check_normalized_shape(input: Tensor, shape: Shape, **parameters: Tensor | None) -> None:
    if not shape:
        raise RuntimeError("Expected normalized_shape to be at least 1-dimensional")
    for name, parameter in parameters.items():
        if parameter is not None and parameter.shape != shape:
            raise RuntimeError(
                f"Expected {name} to be of same shape as normalized_shape {list(shape)}, not {list(parameter.shape)}"
            )
    if input.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected input with those last dims, not {list(input.shape)}"
        )


@functional(
    in_torch=True, sample=lambda draw: call(draw.tensor((2, 3, 4), "float32"), (4,), draw.tensor((4,), "float32"))
)
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalizes over the last dims. The result is contiguous."""
    shape = tuple(normalized_shape)
    _check_normalized_shape(input, shape, weight=weight, bias=bias)
    statistic = (
        input.shape[: -len(shape)] + (1,) * len(shape),
        _statistics_dtype(input, "LayerNormKernelImpl", weight, bias),
    )

    def kernel(x: Array, weight: Array | None, bias: Array | None) -> Any:
        unit, mean, scale = _standardized(x, tuple(range(-len(shape), 0)), eps)
        return _affine(unit, weight, bias, shape), mean, scale

    results: list[tuple[Form, DType]] = [(input.shape, input._dtype), statistic, statistic]
    result, mean, scale = compute_many(kernel, (input, weight, bias), results, work=5 * input.numel())
    return layer_norm_backward.record(
        result,
        (input, weight, bias),
        input=input,
        weight=weight,
        bias=bias,
        result1=mean,
        result2=scale,
        normalized_shape=shape,
        eps=eps,
    )


@functional(
    in_torch=True, sample=lambda draw: call(draw.tensor((2, 3, 4), "float32"), (4,), draw.tensor((4,), "float32"))
)
def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Divides by the root mean square of the last dims."""
    _check_normalized_shape(input, tuple(normalized_shape), weight=weight)
    require_floating(input, "rms_norm")
    x = input.float() if input._dtype.itemsize == 2 else input
    eps = float(np.finfo(x._dtype.numpy).eps) if eps is None else eps
    x = x * plus(x.pow(2).mean(tuple(range(-len(normalized_shape), 0)), keepdim=True), eps).rsqrt()
    return (
        (x if weight is None else x * weight).to(input._dtype).contiguous(memory_format=suggested_format(input._layout))
    )


@fused_derivative("NativeGroupNormBackward0", layout=formatted_like, second=None)
def group_norm_backward(
    grad: Tensor, needs: Needs, input: Tensor, weight: Any, group: int, eps: float, **unused: Any
) -> Any:
    grads = _gradients(grad, needs, input, weight, _per_channel(input), (input.size(0), group, -1), (2,), eps)
    return _flattened(*grads)


@functional(sample=lambda draw: call(draw.tensor((2, 4, 3), "float32"), 2, draw.tensor((4,), "float32")))
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Normalizes each sample's channels in groups."""
    if input.ndim < 2:
        raise RuntimeError(f"Expected at least 2 dimensions for group_norm, not {input.ndim}")
    batch, channels = input.shape[:2]
    if channels % num_groups:
        raise RuntimeError(
            f"Expected number of channels in input, {channels}, to be divisible by num_groups={num_groups}"
        )
    _check_enough_values([batch * channels // num_groups, num_groups, *input.shape[2:]])
    if any(parameter is not None and parameter.shape != (channels,) for parameter in (weight, bias)):
        raise RuntimeError(
            f"Expected weight to be a vector with an element for each of the input's {channels} channels"
        )
    statistic = ((batch, num_groups), _statistics_dtype(input, "GroupNormKernelImpl", weight, bias))
    input, shape = input.contiguous(memory_format=suggested_format(input._layout)), _per_channel(input)
    weight, bias = (part if part is None else part.contiguous() for part in (weight, bias))

    def kernel(x: Array, weight: Array | None, bias: Array | None) -> Any:
        unit, mean, scale = _standardized(x.reshape(batch, num_groups, -1), (2,), eps)
        return _affine(unit.reshape(x.shape), weight, bias, shape), mean[..., 0], scale[..., 0]

    results: list[tuple[Form, DType]] = [(in_format_of(input, input.shape), input._dtype), statistic, statistic]
    result, mean, scale = compute_many(kernel, (input, weight, bias), results, work=5 * input.numel())
    return group_norm_backward.record(
        result,
        (input, weight, bias),
        input=input,
        weight=weight,
        result1=mean,
        result2=scale,
        group=num_groups,
        eps=eps,
    )


def _batch_layout(grad: Tensor, input: Tensor) -> Layout:
    return (contiguous_like if input.is_contiguous() else formatted_like)(grad, input)


@fused_derivative(
    "NativeBatchNormBackward0",
    ["input", "weight", "result1", "result2"],
    _batch_layout,
    grad_output="grad_out",
    result1="save_mean",
    result2="save_invstd",
)
def batch_norm_backward(
    grad: Tensor,
    needs: Needs,
    input: Tensor,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    eps: float,
    **unused: Any,
) -> Any:
    shape = _per_channel(input)
    if training:
        grads = _gradients(grad, needs, input, weight, shape, input.shape, (0, *range(2, input.ndim)), eps)
    else:
        scale = (running_var.reshape(shape) + eps).rsqrt()
        unit = (input - running_mean.reshape(shape)) * scale
        grads = (
            grad * (scale if weight is None else scale * weight.reshape(shape)),
            *_affine_gradients(grad, needs, unit, shape),
        )
    return _flattened(*grads)


def _check_enough_values(shape: Sequence[int]) -> None:
    if shape[0] * prod(shape[2:]) == 1:
        raise ValueError(f"Expected more than 1 value per channel when training, got input size {shape}")


@functional(
    sample=lambda draw: call(
        draw.tensor((2, 3, 2, 4), "float32"), None, None, draw.tensor((3,), "float32"), training=True
    )
)
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalizes each channel over the batch. In training it updates the running statistics, but not their versions."""
    if training:
        _check_enough_values(input.shape)
    require_floating(input, "batch_norm")
    if not input.numel():
        unsupported("batch_norm(input.numel() == 0)")
    shape, axes = _per_channel(input), (0, *range(2, input.ndim))
    running = {"running_mean": running_mean, "running_var": running_var}
    for name, tensor in (running | {"weight": weight, "bias": bias}).items():
        if tensor is not None and tensor.numel() != shape[0]:
            raise RuntimeError(f"{name} should contain {shape[0]} elements not {tensor.numel()}")
        if tensor is None and name in running and not training:
            raise RuntimeError(f"{name} must be defined in evaluation mode")
    statistic = (
        (shape[0] if training else 0,),
        _statistics_dtype(input, "batch_norm", weight, bias, *running.values()),
    )

    def kernel(x: Array, weight: Array | None, bias: Array | None, *known: Array) -> Any:
        if known:
            return (
                _affine((x - known[0].reshape(shape)) / np.sqrt(known[1].reshape(shape) + eps), weight, bias, shape),
                0,
                0,
            )
        unit, mean, scale = _standardized(x, axes, eps)
        return _affine(unit, weight, bias, shape), mean.ravel(), scale.ravel()

    operands = (input, weight, bias, *(() if training else running.values()))
    results: list[tuple[Form, DType]] = [(_batch_layout(input, input), input._dtype), statistic, statistic]
    result, mean, scale = compute_many(kernel, operands, results, work=5 * input.numel())
    if training and running_mean is not None and running_var is not None:
        _blend(running_mean, input, momentum, lambda x: x.mean(axes, np.float64))
        _blend(running_var, input, momentum, lambda x: x.var(axes, np.float64, ddof=1))
    return batch_norm_backward.record(
        result,
        (input, weight, bias),
        input=input,
        weight=weight,
        **running,
        result1=mean,
        result2=scale,
        training=training,
        eps=eps,
    )


def _blend(running: Tensor, input: Tensor, momentum: float, statistic: Any) -> None:
    def kernel(memory: Array, x: Array) -> None:
        memory[...] = momentum * statistic(x) + (1 - momentum) * memory.astype(np.float64)

    update(running, kernel, (input,))
    observer.current.wrote(running)


@functional(sample=lambda draw: call(draw.tensor((2, 3, 4), "float32"), weight=draw.tensor((3,), "float32")))
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Batch norm in which each channel of each sample counts as a channel of its own."""
    if use_input_stats and prod(input.shape[2:]) == 1:
        raise ValueError(f"Expected more than 1 spatial element when training, got input size {input.shape}")
    batch, channels, *sizes = input.shape
    weight, bias, mean, variance = (
        part if part is None else part.repeat(batch) for part in (weight, bias, running_mean, running_var)
    )
    merged = input.contiguous().view(1, batch * channels, *sizes)
    result = batch_norm(merged, mean, variance, weight, bias, use_input_stats, momentum, eps)
    for running, repeated in [(running_mean, mean), (running_var, variance)]:
        if running is not None and repeated is not None:
            running.copy_(repeated.view(batch, channels).mean(0))
    return result.view(input.shape)
