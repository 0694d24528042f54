"""The nodes of operators that PyTorch can compute but not differentiate."""

from __future__ import annotations

from typing import Any

from engine.autograd.derivatives import Derivative, Needs, derivative
from engine.tensor.tensor import Tensor


def without_derivative(operator: str, node: str = "NotImplemented") -> Derivative:
    """The forward pass works and records a node; only running that node fails."""

    def refuse(grad: Tensor, needs: Needs) -> Any:
        if node == "NotImplemented":
            raise RuntimeError(f"derivative for aten::{operator} is not implemented")
        raise NotImplementedError(f"the derivative for '{operator}' is not implemented.")

    return derivative(node)(refuse)
