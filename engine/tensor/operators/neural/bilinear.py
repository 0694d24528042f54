"""A product that is linear in each of two inputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.autograd.derivatives import Needs, derivative
from engine.autograd.history import gets_gradient
from engine.autograd.mode import mode
from engine.tensor.kernels import compute
from engine.tensor.operators.neural.declaring import functional
from engine.tensor.refusals import unsupported
from engine.tensor.samples import call
from engine.tensor.tensor import Tensor


def _contract(equation: str, *operands: Tensor) -> Tensor:
    """The one index that a result lacks is summed over the product of three operands."""
    terms, _, kept = equation.partition("->")
    sizes = dict(zip(terms.replace(",", ""), [size for operand in operands for size in operand.shape], strict=True))

    def kernel(*arrays: Any) -> Any:
        return np.einsum(equation, *arrays)

    work = 2 * sizes["n"] * sizes["o"] * sizes["i"] * sizes["j"]
    return compute(kernel, operands, [sizes[index] for index in kept], operands[0].dtype, work=work)


@derivative("TrilinearBackward0")
def trilinear_backward(grad: Tensor, needs: Needs, i1: Tensor, i2: Tensor, i3: Tensor) -> Any:
    if mode.grad_enabled:
        unsupported("bilinear, create_graph=True")
    return (
        _contract("no,oij,nj->ni", grad, i2, i3) if needs[0] else None,
        _contract("ni,no,nj->oij", i1, grad, i3) if needs[1] else None,
        _contract("ni,oij,no->nj", i1, i2, grad) if needs[2] else None,
    )


def _check(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    if len({part.dtype for part in (input1, input2, weight, bias) if part is not None}) > 1:
        raise RuntimeError(f"All tensors must have the same dtype, but the weight is {weight.dtype} and one is not")
    if input1.ndim != input2.ndim:
        raise RuntimeError(f"bilinear(): input dimensions do not match: {input1.ndim} and {input2.ndim}")
    if input1.shape[:-1] != input2.shape[:-1]:
        raise RuntimeError(f"bilinear(): input batch dimensions do not match: {input1.shape} and {input2.shape}")
    for dim, input in enumerate((input1, input2), 1):
        if input.size(-1) != weight.size(dim):
            raise RuntimeError(f"bilinear(): input{dim} size does not match the weight's, {weight.size(dim)}")
    if bias is not None and bias.size(0) != weight.size(0):
        raise RuntimeError(f"bilinear(): bias size does not match the weight's, {weight.size(0)}")


@functional(
    in_torch=True,
    sample=lambda draw: call(*[draw.tensor(shape, "float32") for shape in [(4, 2), (4, 3), (5, 2, 3), (5,)]]),
)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output `k`. Saves both inputs and the weight."""
    _check(input1, input2, weight, bias)
    left, right = (input.reshape(input.shape[:-1].numel(), input.size(-1)) for input in (input1, input2))
    inputs = left, weight, right
    saved = {
        f"i{place + 1}": part if any(map(gets_gradient, inputs[:place] + inputs[place + 1 :])) else None
        for place, part in enumerate(inputs)
    }
    rows = trilinear_backward.record(_contract("ni,oij,nj->no", *inputs), inputs, **saved)
    result = rows.reshape(*input1.shape[:-1], weight.size(0))
    return result if bias is None else result + bias
