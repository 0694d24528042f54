"""How an operator states its derivative and records a node for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

from engine import observer
from engine.autograd.history import edge_of
from engine.autograd.mode import mode
from engine.autograd.node import Grads, Node
from engine.autograd.saved import SavedTensor
from engine.tensor.tensor import Tensor

Result = TypeVar("Result", bound=Tensor | Sequence[Tensor])
Needs = Sequence[bool]
"""For each input, whether its gradient is wanted."""


class FormulaNode(Node):
    """The node of a built-in operator."""

    __slots__ = ()
    _formula: ClassVar[Callable[..., Any]]
    _several: ClassVar[bool]

    def name(self) -> str:
        """Nodes that only raise are written by hand in PyTorch, inside its namespace."""
        own = type(self).__name__
        return f"torch::autograd::{own}" if own in ("Error", "NotImplemented") else own

    def _run(self, grads: Grads, needs: Needs) -> Sequence[Tensor | None]:
        saved = {name: self._unpack(name) for name in self._saved if name != "options"}
        if all(grad is None for grad in grads):
            return [None] * len(needs)
        if grads[0] is not None and grads[0]._dtype.is_complex:  # its gradient is the conjugate of the slope
            saved = {name: _conjugate(value) for name, value in saved.items()}
        results = type(self)._formula(grads if self._several else grads[0], needs, **saved)
        return results if isinstance(results, tuple | list) else (results,)


def _conjugate(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.conj()
    return value.conjugate() if isinstance(value, complex) else value


class Recording(NamedTuple):
    node: Node
    outputs: Sequence[Tensor]
    saved: dict[str, Any]


class Derivative:
    """A kind of node, such as MulBackward0."""

    def __init__(self, node_class: type[Node], in_place_class: type[Node] | None = None) -> None:
        self.node_class = node_class
        self.in_place_class = in_place_class or node_class

    def record(self, result: Result, inputs: Sequence[Any], /, **saved: Any) -> Result:
        """Give `result` a node if any of `inputs` requires grad, and return it.

        The node has one edge for each of `inputs`, which may hold numbers and Nones. `saved` goes by PyTorch's names.
        """
        if not mode.grad_enabled or mode.inference:
            return result
        for operand in inputs:
            if isinstance(operand, Tensor) and operand.requires_grad:
                break
        else:
            return result
        outputs: Sequence[Tensor] = (result,) if isinstance(result, Tensor) else result
        if not outputs or not outputs[0]._dtype.is_inexact:
            return result
        node_class = self.node_class if mode.deferred is None else self.in_place_class
        node = node_class(tuple([edge_of(operand) for operand in inputs]))
        node._expect(outputs)
        for output_nr, output in enumerate(outputs):
            node._adopt(output, output_nr)
        if mode.deferred is not None:
            mode.deferred.append(Recording(node, outputs, saved))
        else:
            observer.current.recorded(node)
            for name, value in in_saving_order(saved, outputs):
                save(node, name, value, outputs)
        return result


def in_saving_order(saved: dict[str, Any], outputs: Sequence[Tensor]) -> Iterable[tuple[str, Any]]:
    """Only pack hooks can tell: PyTorch saves inputs by the alphabet, and then results."""
    if not mode.saved_hooks:
        return saved.items()
    return sorted(saved.items(), key=lambda item: (item[1] is outputs[0] or item[0].startswith("result"), item[0]))


def save(node: Node, name: str, value: Any, outputs: Sequence[Any] = ()) -> None:
    if isinstance(value, Tensor):
        value = _saved_tensor(node, name, value, outputs)
    elif type(value) in (list, tuple) and any(isinstance(item, Tensor) for item in value):
        value = [_saved_tensor(node, name, item, outputs) if isinstance(item, Tensor) else item for item in value]
    node._saved[name] = value


def _saved_tensor(node: Node, name: str, tensor: Tensor, outputs: Sequence[Any]) -> SavedTensor:
    tensor._storage.announce()
    saved = SavedTensor()
    output_nr = None
    for position, output in enumerate(outputs):
        if output is tensor:
            output_nr = position
    saved.keep(tensor, output_nr)
    if saved.tensor is not None:
        observer.current.saved(node._outer(), name, saved.tensor)
    return saved


def derivative(
    name: str, *, several: bool = False, in_place: str | None = None
) -> Callable[[Callable[..., Any]], Derivative]:
    """Declare the node called `name` by its formula, `formula(grad, needs, **saved)`.

    The formula returns a gradient for each input, or just the one, and uses tensor operators only, so that it can be
    differentiated again. Undoing broadcasts and dtype promotion is left to the backward pass. With `several`, the
    operator has several outputs and `grad` is a list, with None for those that were not used. `in_place` is the
    name of the in-place form's node, where that differs.
    """

    def declare(formula: Callable[..., Any]) -> Derivative:
        members = {"__slots__": (), "__module__": "builtins", "_formula": formula, "_several": several}
        return Derivative(*[type(spelling, (FormulaNode,), members) for spelling in (name, in_place) if spelling])

    return declare
