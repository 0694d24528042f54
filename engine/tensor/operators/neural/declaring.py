"""What the neural-network operators have in common: where they are declared, and derivatives that act as one kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from engine.autograd.derivatives import Derivative, Needs, derivative
from engine.autograd.mode import mode
from engine.layout import Layout
from engine.tensor.declare import Forward, operator
from engine.tensor.dtype_checks import FLOATS, require
from engine.tensor.kernels import Kernel, compute
from engine.tensor.memory_format import layout_in, suggested_format
from engine.tensor.tensor import Tensor
from engine.tensor.writing import deferring


def functional(name: str | None = None, *, in_torch: bool = False, **options: Any) -> Callable[[Forward], Forward]:
    """Declare a function of `torch.nn.functional`, which may be in `torch` too."""
    return operator(name, method=False, modules=("torch.nn.functional", *["torch"] * in_torch), **options)


def fused_derivative(name: str) -> Callable[[Callable[..., Any]], Derivative]:
    """A derivative that PyTorch computes in one kernel, so the formula's temporaries do not count as memory.

    Under `create_graph` the formula is recorded like any other, which gives derivatives of every order.
    """

    def declare(formula: Callable[..., Any]) -> Derivative:
        def run(grad: Tensor, needs: Needs, **saved: Any) -> Any:
            if mode.grad_enabled:
                return formula(grad, needs, **saved)
            grads, _ = deferring(formula, grad, needs, **saved)
            for result in grads if isinstance(grads, tuple) else (grads,):
                if result is not None:
                    result._storage.announce()
            return grads

        return derivative(name)(run)

    return declare


class LinearMap(NamedTuple):
    """An operator such as average pooling, whose derivative is its own transpose applied to the gradient."""

    forward: Kernel
    adjoint: Kernel
    source: Layout
    target: Layout

    def apply(self, tensor: Tensor) -> Tensor:
        return compute(
            self.forward, (tensor,), self.target, tensor._dtype, work=4 * (self.source.numel + self.target.numel)
        )

    def transposed(self) -> LinearMap:
        return LinearMap(self.adjoint, self.forward, self.target, self.source)


def linear_derivative(name: str) -> Derivative:
    """Its nodes save a `transform`, and whatever else PyTorch's would."""

    def formula(grad: Tensor, needs: Needs, transform: LinearMap, **unused: Any) -> Tensor:
        back = transform.transposed()
        return second.record(back.apply(grad), (grad,), transform=back)

    second = derivative(name.replace("Backward", "BackwardBackward"))(formula)
    return derivative(name)(formula)


def in_format_of(tensor: Tensor, shape: Any) -> Layout:
    """Channels-last if `tensor` is, else contiguous."""
    return layout_in(suggested_format(tensor._layout), shape)


def require_floating(tensor: Tensor, kernel: str) -> None:
    require(FLOATS, kernel, tensor._dtype)
