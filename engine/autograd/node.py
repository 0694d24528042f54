"""A node of the backward graph: where its gradients go, and what it saved to compute them."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from engine import observer
from engine.autograd.hooks import Hooks, RemovableHandle, add_hook, hooks_of
from engine.autograd.saved import SavedTensor
from engine.autograd.saved_names import saved_attributes
from engine.layout import Shape
from engine.tensor.devices import Device
from engine.tensor.dtypes import FROM_PYTHON, DType
from engine.tensor.kernels import from_values
from engine.tensor.refusals import unsupported
from engine.tensor.storage import next_serial
from engine.tensor.tensor import Tensor

Edge = tuple["Node | None", int]
"""The node that receives a gradient, and which of its forward outputs that gradient is for."""
Grads = list[Tensor | None]

NO_EDGE: Edge = (None, 0)
_next_sequence = itertools.count().__next__
_LAST = 2**64 - 1
_URGENT = ("AccumulateGrad", "NotImplemented")
_REDUCTIONS = ("none", "mean", "sum")


class Node:
    __slots__ = (
        "__weakref__",
        "_edges",
        "_hooks",
        "_outputs",
        "_saved",
        "_sequence",
        "_serial",
        "_within",
        "line",
        "scope",
    )

    def __init__(self, edges: tuple[Edge, ...]) -> None:
        self._serial = next_serial()
        self._sequence = _LAST if type(self).__name__ in _URGENT else _next_sequence()
        """Of the nodes that are ready, the highest runs first."""
        self._edges = edges
        self._outputs: tuple[tuple[Shape, DType, Device] | None, ...] = ()
        """What the gradient of each forward output must look like."""
        self._saved: dict[str, Any] = {}
        """By PyTorch's names: a `SavedTensor`, a list of those and Nones, or a plain value.

        `options` is a dict of more plain values, which only the program reads.
        """
        self._hooks: Hooks | None = None
        self._within: weakref.ref[Node] | None = None
        """The CopySlices that runs this node, if one does."""
        self.line: int | None = None
        self.scope: Any = None

    def _run(self, grads: Grads, needs: Sequence[bool]) -> Sequence[Tensor | None]:
        """One gradient for each edge, given one for each forward output."""
        raise NotImplementedError

    def _outer(self) -> Node:
        return (self._within and self._within()) or self

    def _node_of_result(self, saved: SavedTensor) -> Node:
        return (saved.view_node and saved.view_node()) or self

    def _expect(self, outputs: Sequence[Any]) -> None:
        self._outputs = tuple(
            [(t._layout.shape, t._dtype, t._storage.device) if isinstance(t, Tensor) else None for t in outputs]
        )

    def _adopt(self, tensor: Tensor, output_nr: int) -> None:
        tensor._grad_fn, tensor._output_nr, tensor._requires_grad = self, output_nr, True

    def _saved_tensors(self) -> Iterator[tuple[str, SavedTensor]]:
        for name, value in self._saved.items():
            if type(value) is SavedTensor:
                yield name, value
            elif type(value) is list:
                yield from ((name, item) for item in value if type(item) is SavedTensor)

    def _release(self) -> None:
        for _, saved in self._saved_tensors():
            saved.release()

    def _unpack(self, name: str, for_backward: bool = True) -> Any:
        value = self._saved[name]
        if type(value) is SavedTensor:
            return value.unpack(self, name, for_backward)
        if type(value) is list:
            return [item.unpack(self, name) if type(item) is SavedTensor else item for item in value]
        return value

    def name(self) -> str:
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[Edge, ...]:
        return self._edges

    def _sequence_nr(self) -> int:
        return self._sequence

    def register_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(hooks_of(self).after, hook)

    def register_prehook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(hooks_of(self).before, hook)

    def __call__(self, *grads: Tensor | None) -> Any:
        results = tuple(self._run(list(grads), [node is not None for node, _ in self._edges]))
        return results[0] if len(results) == 1 else results

    def __dir__(self) -> list[str]:
        public = ["name", "next_functions", "register_hook", "register_prehook", "requires_grad"]
        return [*public, *saved_attributes(type(self).__name__)]

    def __getattr__(self, attribute: str) -> Any:
        name = attribute.removeprefix("_saved_")
        if name != attribute and name in self._saved:
            value = self._unpack(name, for_backward=False)
            if type(self._saved[name]) is SavedTensor and not isinstance(value, Tensor):
                return from_values(value, FROM_PYTHON[type(value)])
            if name.startswith("dim") and isinstance(value, int):
                return value % 2**64  # PyTorch shows a negative dim as an unsigned number
            if name == "reduction":
                return _REDUCTIONS.index(value)
            return tuple(value) if isinstance(value, list | tuple) else value
        if name != attribute and name in self._saved.get("options", ()):
            return self._saved["options"][name]
        if attribute == "requires_grad":
            return True
        if attribute == "metadata":
            return hooks_of(self).metadata
        if attribute.startswith("_raw_saved_") and attribute.removeprefix("_raw_saved_") in self._saved:
            raw = self._saved[attribute.removeprefix("_raw_saved_")]
            return tuple(raw) if isinstance(raw, list) else raw or SavedTensor()
        if attribute == "_input_metadata" or ("_saved_" in attribute and attribute in dir(self)):
            unsupported(f"{self.name()}.{attribute}")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{attribute}'")


class AccumulateGrad(Node):
    """The end of the graph: adds the gradient into a leaf's `.grad`."""

    __slots__ = ("variable",)
    __module__ = "builtins"

    def __init__(self, variable: Tensor) -> None:
        super().__init__(())
        self.variable = variable
        self._expect((variable,))

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"

    def _adopt(self, tensor: Tensor, output_nr: int) -> None:
        tensor._requires_grad, tensor._accumulator = True, weakref.ref(self)


def accumulator_of(leaf: Tensor) -> Node:
    node = None if leaf._accumulator is None else leaf._accumulator()
    if node is None:
        node = AccumulateGrad(leaf)
        leaf._accumulator = weakref.ref(node)
        observer.current.recorded(node)
    return node
