"""Arithmetic between two operands, with broadcasting."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.autograd.derivatives import Needs, derivative
from engine.autograd.saved import wrapped
from engine.tensor.declare import operator
from engine.tensor.kernels import elementwise
from engine.tensor.samples import with_an_operand
from engine.tensor.tensor import Number, Operand, Tensor, tracks


@derivative("AddBackward0")
def add_backward(grad: Tensor, needs: Needs, alpha: Number) -> Any:
    return grad, grad * alpha if needs[1] and alpha != 1 else grad


@operator(inplace=True, symbol="add", reflected=lambda tensor, other: add(tensor, other), sample=with_an_operand)
def add(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    """The sum `input + alpha * other`."""
    result = elementwise(np.add if alpha == 1 else lambda a, b: a + alpha * b, input, other)
    return add_backward.record(result, (input, other), alpha=alpha)


@derivative("MulBackward0")
def mul_backward(grad: Tensor, needs: Needs, self: Operand, other: Operand) -> Any:
    return grad * other if needs[0] else None, grad * self if needs[1] else None


@operator(
    aliases=["multiply"],
    inplace=True,
    symbol="mul",
    reflected=lambda tensor, other: mul(tensor, other),
    sample=with_an_operand,
)
def mul(input: Operand, other: Operand) -> Tensor:
    """The product. Each operand is saved only for the gradient of the other."""
    return mul_backward.record(
        elementwise(np.multiply, input, other),
        (input, other),
        other=wrapped(other) if tracks(input) else None,
        self=wrapped(input) if tracks(other) else None,
    )
