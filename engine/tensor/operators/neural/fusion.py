"""Gradients that PyTorch computes in one kernel, stated here as formulas in tensor operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

from engine import observer
from engine.autograd.backward import run_backward
from engine.autograd.derivatives import Derivative, Needs, derivative
from engine.autograd.history import edge_of
from engine.autograd.mode import mode, recording
from engine.layout import Layout, fresh_layout
from engine.tensor.kernels import Kernel, compute
from engine.tensor.operators.neural.declaring import in_format_of
from engine.tensor.storage import ledger
from engine.tensor.tensor import Tensor, detached
from engine.tensor.writing import grow

Formula = Callable[..., Any]
LayoutRule = Callable[[Tensor, Tensor], Layout]
"""The layout of the input's gradient, given the incoming gradient and the saved input."""


@contextmanager
def working_space() -> Iterator[None]:
    """The storages made here are not PyTorch's, so they do not count as memory."""
    before, ledger.scratch = ledger.scratch, True
    try:
        yield
    finally:
        ledger.scratch = before


@contextmanager
def _unobserved() -> Iterator[None]:
    watching, observer.current = observer.current, _Blind(observer.current)
    try:
        with working_space():
            yield
    finally:
        observer.current = watching


class _Blind(observer.Observer):
    """Sees nothing of a backward pass inside a kernel, but passes on what concerns the whole run."""

    def __init__(self, outer: observer.Observer) -> None:
        vars(self).update(freed=outer.freed, halt=outer.halt, interrupt=outer.interrupt)


def _as_list(grads: Any) -> list[Any]:
    return list(grads) if isinstance(grads, tuple | list) else [grads]


def _announced(grads: list[Any]) -> list[Any]:
    for grad in grads:
        if grad is not None:
            grad._storage.announce()
    return grads


def fused_gradient(
    node: str | None, formula: Formula, of: Sequence[str], layout: LayoutRule | None, **renamed: str
) -> Formula:
    """Makes `formula(grad, needs, **saved)` act as one kernel.

    Under `create_graph` its results get the single node `node`, with edges to `grad` and the saved values named in
    `of`. Without a `node` the formula is then recorded as it stands. `renamed` gives that node's own names for
    what it saves.
    """

    def differentiate(grads: Sequence[Any], needs: Needs, wanted: Needs, **kept: Any) -> Any:
        """Runs the formula again on fresh views, so that each operand's own share is told from the others'."""
        create_graph, original = mode.grad_enabled, {new: old for old, new in renamed.items()}
        saved = {original.get(name, name): value for name, value in kept.items()}
        with nullcontext() if create_graph else _unobserved(), recording(True):
            operands: list[Any] = [saved.pop("grad_output"), *map(saved.get, of)]
            views = [part.view_as(part) if needed else part for part, needed in zip(operands, needs, strict=True)]
            results = _as_list(formula(views[0], wanted, **saved | dict(zip(of, views[1:], strict=True))))
            used = [(result, grad) for result, grad in zip(results, grads, strict=True) if grad is not None]
            used = [(result, grad) for result, grad in used if result.requires_grad]
            targets = [view for view, needed in zip(views, needs, strict=True) if needed]
            roots, seeds = [result for result, _ in used], [grad for _, grad in used]
            found = run_backward(roots, seeds, create_graph, create_graph, list(map(edge_of, targets)), capture=True)
            if len(results) == 1:  # an elementwise gradient that is flat in an operand gives zeros, not None
                found = [
                    view._zeros_like() if grad is None else grad for view, grad in zip(targets, found, strict=True)
                ]
            shares = iter(found if create_graph else [grad if grad is None else detached(grad) for grad in found])
            results = [next(shares) if needed else None for needed in needs]
        return _announced(results)

    second = derivative(node, several=True)(differentiate) if node else None

    def run(grad: Tensor, needs: Needs, **saved: Any) -> list[Any]:
        if mode.grad_enabled and second is None:
            return _as_list(formula(grad, needs, **saved))
        with working_space(), recording(False):
            grads = [part if part is None else detached(part) for part in _as_list(formula(grad, needs, **saved))]
            if layout is not None and grads[0] is not None:
                input = next(saved[name] for name in ("self", "input", "result") if saved.get(name) is not None)
                if (wanted := layout(grad, input)) != grads[0]._layout:
                    grads[0] = compute(lambda array: array, grads[:1], wanted, grads[0]._dtype)
        if mode.grad_enabled and second is not None:
            outputs = [detached(grad) if part is None else part for part in grads]
            kept = {renamed.get(name, name): value for name, value in (saved | {"grad_output": grad}).items()}
            second.record(outputs, [grad, *map(saved.get, of)], wanted=tuple(needs), **kept)
        return _announced(grads)

    return run


def fused_derivative(
    name: str, of: Sequence[str] = ("self",), layout: LayoutRule | None = None, second: str | None = "", **renamed: str
) -> Callable[[Formula], Derivative]:
    """As `derivative`. `second` is the node under `create_graph`, by default named as in GeluBackwardBackward0."""
    node = f"{name[:-1]}Backward0" if second == "" else second
    return lambda formula: derivative(name)(fused_gradient(node, formula, of, layout, **renamed))


class LinearMap(NamedTuple):
    """An operator such as average pooling, whose derivative is its own transpose applied to the gradient."""

    forward: Kernel
    adjoint: Kernel
    source: Layout
    target: Layout
    resizes: bool = False
    """PyTorch makes the result as large as the operand and then resizes it, which never shrinks a storage."""

    def apply(self, tensor: Tensor) -> Tensor:
        work = 4 * (self.source.numel + self.target.numel)
        with working_space():
            result = compute(self.forward, (tensor,), self.target, tensor._dtype, work=work)
        grow(result._storage, self.resizes * self.source.numel * tensor._dtype.itemsize)
        result._storage.announce()
        return result

    def transposed(self) -> LinearMap:
        return LinearMap(self.adjoint, self.forward, self.target, self.source, self.resizes)


def linear_derivative(name: str, follows_grad: bool = False, transpose: str = "") -> Derivative:
    """Its nodes save a `transform` and, where PyTorch's do, the input, though they have no use for it.

    With `follows_grad` the input's gradient takes its memory format from the incoming one. `transpose` names
    the gradient's node, where that is an operator in its own right.
    """

    def node_for(name: str, opposite: Callable[[], Derivative]) -> Derivative:
        def formula(grad: Tensor, needs: Needs, transform: LinearMap, **input: Tensor) -> Any:
            back = transform.transposed()
            if follows_grad:
                back = back._replace(target=in_format_of(grad, back.target.shape))
            to_source = opposite().record(
                back.apply(grad), (grad, *input.values())[: 3 - len(needs)], transform=back, **input
            )
            return to_source, *[part._zeros_like() for part in input.values() if len(needs) > 1]

        return derivative(name)(formula)

    first = node_for(name, lambda: second)
    second = node_for(transpose or f"{name[:-1]}Backward0", lambda: first)
    return first


def contiguous_like(grad: Tensor, input: Tensor) -> Layout:
    return fresh_layout(input.shape)


def formatted_like(grad: Tensor, input: Tensor) -> Layout:
    return in_format_of(input, input.shape)
