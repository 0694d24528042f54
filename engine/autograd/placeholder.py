"""What a node inside a checkpoint holds in place of a saved tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.autograd.node import Node
    from engine.tensor.tensor import Tensor


class Placeholder:
    __slots__ = ("__weakref__", "inputs", "shape", "tensor")

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.tensor: Tensor | None = None
        """Here only between recomputation and its use."""
        self.inputs: Node | None = None
        """Every placeholder keeps the checkpoint's inputs. They are drawn on the first, which backward reaches last."""
