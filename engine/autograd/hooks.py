"""Hooks on tensors and nodes, and the handles that remove them."""

from __future__ import annotations

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

HookTable = OrderedDict[int, Callable[..., Any]]
_next_id = itertools.count().__next__


class RemovableHandle:
    """Holds its table weakly, so that a forgotten handle keeps no hook alive."""

    def __init__(self, hooks_dict: OrderedDict[int, Any]) -> None:
        self.hooks_dict_ref = weakref.ref(hooks_dict)
        self.id = _next_id()

    def remove(self) -> None:
        table = self.hooks_dict_ref()
        if table is not None:
            table.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *raised: object) -> None:
        self.remove()


RemovableHandle.__module__ = "torch.utils.hooks"


class Hooks:
    """All the hooks of one node or leaf, made when the first is added."""

    __slots__ = ("after", "before", "metadata", "on_grad", "retaining")

    def __init__(self) -> None:
        self.on_grad: dict[int, HookTable] = {}
        """From `Tensor.register_hook`, by output."""
        self.retaining: dict[int, weakref.ref[Any]] = {}
        """The tensors that asked to `retain_grad`, by output."""
        self.before: HookTable = OrderedDict()
        self.after: HookTable = OrderedDict()
        """For a leaf, these run once its gradient is accumulated."""
        self.metadata: dict[Any, Any] = {}
        """The program's own notes on a node."""


def hooks_of(owner: Any) -> Hooks:
    if owner._hooks is None:
        owner._hooks = Hooks()
    return owner._hooks


def add_hook(table: HookTable, hook: Callable[..., Any]) -> RemovableHandle:
    handle = RemovableHandle(table)
    table[handle.id] = hook
    return handle
