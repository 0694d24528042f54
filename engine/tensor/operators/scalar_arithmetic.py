"""Arithmetic with a constant, for derivative formulas.

PyTorch's formulas call overloads that Python cannot reach. They save no tensor and have nodes of their own, which
show in the graph of a gradient under `create_graph=True`.

The order in which a formula makes its nodes is the order in which they run backwards, and so decides the strides of a
sum of gradients. PyTorch's compiler evaluates the right operand first, which is why formulas name such operands early.
"""

from __future__ import annotations

import numpy as np

from engine.autograd.derivatives import Needs, derivative
from engine.layout import Shape, preserved_layout
from engine.tensor.devices import Device
from engine.tensor.dtypes import DType, float64, floating, result_type
from engine.tensor.filling import filled
from engine.tensor.kernels import Kernel, compute, elementwise
from engine.tensor.storage import ledger
from engine.tensor.tensor import Number, Operand, Tensor
from engine.tensor.writing import bump_version, in_place


def known_zeros(shape: Shape, dtype: DType, device: Device) -> Tensor:
    """What the derivative of `sgn` gives. Sums and products take a short cut when they meet it."""
    zeros = filled(shape, 0, dtype, device)
    zeros._storage._only_zeros = True
    return zeros


def is_known_zeros(operand: Operand) -> bool:
    return isinstance(operand, Tensor) and operand._storage._only_zeros


def spelled_out(grad: Tensor) -> Tensor:
    """Known zeros as a kernel is given them. Any other gradient is returned as it is."""
    if not is_known_zeros(grad):
        return grad
    zeros = grad.new_zeros(()).expand(grad.shape).detach()
    zeros._grad_fn, zeros._output_nr, zeros._requires_grad = grad.grad_fn, grad._output_nr, grad.grad_fn is not None
    return zeros


def product(first: Operand, second: Operand, kernel: Kernel = np.multiply, dtype: DType | None = None) -> Tensor:
    result = elementwise(kernel, first, second, dtype=dtype)
    if (is_known_zeros(first) or (kernel is np.multiply and is_known_zeros(second))) and ledger.overwriting is None:
        if dtype is None and not result.ndim and float in (type(first), type(second)):
            return known_zeros((), float64, result.device)  # the short cut takes a number for a 0-d tensor
        return known_zeros(result._layout.shape, result._dtype, result.device)
    return result


def sum_with_zeros(first: Operand, second: Operand, result: Tensor) -> Tensor:
    """A sum or difference as its short cut gives it: known zeros, or laid out as a copy of the other operand."""
    if ledger.overwriting is not None or not (isinstance(first, Tensor) and isinstance(second, Tensor)):
        return result
    other, shape = second if is_known_zeros(first) else first, result._layout.shape
    if is_known_zeros(other):
        return known_zeros(shape, result._dtype, result.device)
    layout = preserved_layout(other.detach().expand(shape)._layout)
    return compute(lambda array: array, [result], layout, result._dtype)


@derivative("AddBackward1")
def plus_backward(grad: Tensor, needs: Needs) -> Tensor:
    return grad


def plus(tensor: Tensor, constant: Number) -> Tensor:
    return plus_backward.record(elementwise(np.add, tensor, constant), [tensor])


@derivative("SubBackward1")
def minus_backward(grad: Tensor, needs: Needs) -> Tensor:
    return grad


def minus(tensor: Tensor, constant: Number) -> Tensor:
    if tensor._dtype.name == "bool":
        return tensor - constant  # raises
    return minus_backward.record(elementwise(np.subtract, tensor, constant), [tensor])


@derivative("MulBackward1")
def times_backward(grad: Tensor, needs: Needs, other: Number) -> Tensor:
    return times(grad, other)


def times(tensor: Tensor, constant: Number) -> Tensor:
    return times_backward.record(product(tensor, constant), [tensor], other=constant)


def scaled(tensor: Tensor, factor: Number) -> Tensor:
    """As `times`, but a factor of 1 costs nothing."""
    return tensor if factor == 1 else times(tensor, factor)


@derivative("DivBackward1")
def over_backward(grad: Tensor, needs: Needs, other: Number) -> Tensor:
    return over(grad, other)


def over(tensor: Tensor, constant: Number) -> Tensor:
    result = elementwise(np.divide, tensor, constant, dtype=floating(result_type(tensor, constant)))
    return over_backward.record(result, [tensor], other=constant)


times_, over_ = in_place(times), in_place(over)


def taken_from(constant: Number, tensor: Tensor) -> Tensor:
    """`constant - tensor`, which PyTorch's formulas compute by filling a new tensor and subtracting in place."""
    minuend = filled(preserved_layout(tensor._layout), constant, tensor._dtype, tensor.device)
    bump_version(minuend)
    return minuend.sub_(tensor)


def zeroed(shape: Shape, like: Tensor, dtype: DType | None = None) -> Tensor:
    """Contiguous zeros, made as an empty tensor that is then written to. So their version is 1."""
    zeros = filled(shape, 0, dtype or like._dtype, like.device)
    bump_version(zeros)
    return zeros
