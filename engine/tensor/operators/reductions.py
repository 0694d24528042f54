"""Reductions over some or all dims."""

from __future__ import annotations

from engine.autograd.derivatives import Needs, derivative
from engine.layout import Shape, wrap_dims
from engine.tensor.arguments import Dims
from engine.tensor.declare import operator
from engine.tensor.dtypes import DType, int64
from engine.tensor.kernels import compute
from engine.tensor.samples import call
from engine.tensor.tensor import Tensor


@derivative("SumBackward0")
def sum_all_backward(grad: Tensor, needs: Needs, self_sym_sizes: Shape) -> Tensor:
    return grad.expand(self_sym_sizes)


@derivative("SumBackward1")
def sum_backward(grad: Tensor, needs: Needs, dim: Shape, keepdim: bool, self_sym_sizes: Shape) -> Tensor:
    if not keepdim and self_sym_sizes:
        for reduced in sorted(dim):
            grad = grad.unsqueeze(reduced)
    return grad.expand(self_sym_sizes)


@operator("sum", sample=lambda draw: call(draw.x, draw.dims(), keepdim=draw.flag()))
def sum_(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Adds up the elements along the given dims."""
    sizes = input._layout.shape
    dims = wrap_dims(() if dim is None else dim, len(sizes)) or tuple(range(len(sizes)))
    shape = [1 if d in dims else size for d, size in enumerate(sizes) if keepdim or d not in dims]
    result_dtype = dtype or (input.dtype if input.dtype.is_floating_point else int64)
    axes = dims if sizes else None
    result = compute(lambda x: x.sum(axes, result_dtype.working, keepdims=keepdim), [input], shape, result_dtype)
    if dim is None:
        return sum_all_backward.record(result, [input], self_sym_sizes=sizes)
    return sum_backward.record(result, [input], dim=dims, keepdim=keepdim, self_sym_sizes=sizes)
