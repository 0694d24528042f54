"""`torch.autograd.graph`: hooks that decide what is kept for backward in place of each saved tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from engine.autograd.mode import mode
from engine.autograd.node import Node
from engine.tensor.tensor import Tensor
from engine.tensor.writing import bump_version

__all__ = ["Node", "increment_version", "save_on_cpu", "saved_tensors_hooks"]


class saved_tensors_hooks:
    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        mode.saved_hooks.append((self.pack_hook, self.unpack_hook))

    def __exit__(self, *raised: object) -> None:
        mode.saved_hooks.pop()


class save_on_cpu(saved_tensors_hooks):
    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(tensor: Tensor) -> Any:
            return tensor.device, tensor.new_empty(tensor.shape, device="cpu").copy_(
                tensor
            ) if pin_memory else tensor.cpu()

        super().__init__(pack, lambda packed: packed[1].to(packed[0]))


def increment_version(tensor: Any) -> None:
    for each in [tensor] if isinstance(tensor, Tensor) else tensor:
        bump_version(each)
