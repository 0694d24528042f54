"""`nn.functional`: the declared neural-network operators, and the few functions that only wrap a tensor method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.tensor.calls import one_operator
from engine.tensor.declare import FUNCTIONS
from engine.tensor.tensor import Tensor
from engine.torch import functions as torch

globals().update(FUNCTIONS["torch.nn.functional"])
relu_ = torch.relu_

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return torch.relu_(input) if inplace else torch.relu(input)


def sigmoid(input: Tensor) -> Tensor:
    return input.sigmoid()


def tanh(input: Tensor) -> Tensor:
    return input.tanh()


def _dim_or_guess(input: Tensor, dim: int | None) -> int:
    """PyTorch's guess is rarely the dim that was meant."""
    if dim is not None:
        return dim
    return 0 if input.dim() in (0, 1, 3) else 1


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    return input.softmax(_dim_or_guess(input, dim), dtype=dtype)


def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    return input.log_softmax(_dim_or_guess(input, dim), dtype=dtype)


@one_operator("softmin")
def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    return softmax(-input, dim, dtype=dtype)


@one_operator("gumbel_softmax")
def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    noise = -logits.new_empty(logits.shape).exponential_().log()
    soft = ((logits + noise) / tau).softmax(dim)
    if not hard:
        return soft
    return soft.new_zeros(soft.shape).scatter_(dim, soft.argmax(dim, keepdim=True), 1.0) - soft.detach() + soft


def upsample(
    input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest", align_corners: bool | None = None
) -> Tensor:
    return FUNCTIONS["torch.nn.functional"]["interpolate"](input, size, scale_factor, mode, align_corners)
