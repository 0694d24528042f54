"""Arithmetic with a constant, for derivative formulas.

PyTorch's formulas call overloads that Python cannot reach. They save no tensor and have nodes of their own, which
show in the graph of a gradient under `create_graph=True`.
"""

from __future__ import annotations

import numpy as np

from engine.autograd.derivatives import Needs, derivative
from engine.tensor.dtypes import floating, result_type
from engine.tensor.kernels import elementwise
from engine.tensor.tensor import Number, Tensor


@derivative("AddBackward1")
def plus_backward(grad: Tensor, needs: Needs) -> Tensor:
    return grad


def plus(tensor: Tensor, constant: Number) -> Tensor:
    return plus_backward.record(elementwise(np.add, tensor, constant), [tensor])


@derivative("SubBackward1")
def minus_backward(grad: Tensor, needs: Needs) -> Tensor:
    return grad


def minus(tensor: Tensor, constant: Number) -> Tensor:
    return minus_backward.record(elementwise(np.subtract, tensor, constant), [tensor])


@derivative("MulBackward1")
def times_backward(grad: Tensor, needs: Needs, other: Number) -> Tensor:
    return times(grad, other)


def times(tensor: Tensor, constant: Number) -> Tensor:
    return times_backward.record(elementwise(np.multiply, tensor, constant), [tensor], other=constant)


def scaled(tensor: Tensor, factor: Number) -> Tensor:
    """As `times`, but a factor of 1 costs nothing."""
    return tensor if factor == 1 else times(tensor, factor)


@derivative("DivBackward1")
def over_backward(grad: Tensor, needs: Needs, other: Number) -> Tensor:
    return over(grad, other)


def over(tensor: Tensor, constant: Number) -> Tensor:
    result = elementwise(np.divide, tensor, constant, dtype=floating(result_type(tensor, constant)))
    return over_backward.record(result, [tensor], other=constant)
