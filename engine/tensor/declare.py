"""The one way to declare an operator. It gives the method, function, in-place form, tests and docs row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from engine.autograd.history import read_edges_of_failed
from engine.tensor.arguments import Mismatch, Signature, is_operand
from engine.tensor.autocasting import autocast, call_with_casts
from engine.tensor.calls import as_one_operator, nesting, release_frames
from engine.tensor.complex_support import complex_form, involves_complex
from engine.tensor.native import NativeFunction, NativeMethod, read_only
from engine.tensor.old_signatures import OLD_ORDERS, in_todays_order
from engine.tensor.out_forms import write_out
from engine.tensor.python_wrappers import as_wrapper_reports
from engine.tensor.real_names import fits_no_single_signature, is_written_in_python
from engine.tensor.samples import Sample, alone
from engine.tensor.subclasses import keeping_subclass
from engine.tensor.tensor import Tensor
from engine.tensor.writing import in_place, in_place_view

Forward = TypeVar("Forward", bound=Callable[..., Any])
Effect = Literal["new", "view", "copy", "view or copy", "same or copy", "write", "query"]


@dataclass(frozen=True)
class Operator:
    name: str
    effect: Effect
    """What it does to memory. `new` computes values, `copy` only moves them, and `query` returns no tensor."""
    summary: str
    aliases: tuple[str, ...]
    method: bool
    modules: tuple[str, ...]
    """Where it is a function: `torch`, `torch.nn.functional`."""
    inplace: bool
    """Whether there is a method `name_`."""
    symbol: str | None
    sample: Sample | None
    random: bool
    """Its values are not PyTorch's, so tests compare everything else."""


OPERATORS: list[Operator] = []
FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {}
"""By module and name."""


def operator(
    name: str | None = None,
    *,
    effect: Effect = "new",
    aliases: Sequence[str] = (),
    method: bool = True,
    modules: Sequence[str] = ("torch",),
    inplace: bool | Callable[..., Tensor] = False,
    symbol: str | None = None,
    reflected: Callable[..., Any] | None = None,
    sample: Sample | None = alone,
    random: bool = False,
) -> Callable[[Forward], Forward]:
    """Declare the decorated function as an operator, under its own name unless given one.

    Its parameters are PyTorch's, and those annotated with a type that `engine.tensor.arguments` knows are checked. The
    function is returned unwrapped, for other operators to call at no cost.

    `inplace=True` derives `name_`; a function given instead is used as it is. `symbol="add"` gives `+`, and `+=` if
    there is an in-place form; `reflected(tensor, other)` computes `other + tensor`.
    """

    def declare(forward: Forward) -> Forward:
        own_name = name or forward.__name__
        signature = Signature(forward, method)
        overwrite = inplace if callable(inplace) else None
        if inplace is True:
            overwrite = in_place_view(forward) if effect == "view" else in_place(forward)
        for spelling in (own_name, *aliases):
            if method:
                _attach(spelling, forward, signature)
            for module in modules:
                FUNCTIONS.setdefault(module, {})[spelling] = _entry(spelling, forward, signature, False, module=module)
            if overwrite is not None:
                _attach(f"{spelling}_", overwrite, signature)
                FUNCTIONS.setdefault("torch", {})[f"{spelling}_"] = getattr(Tensor, f"{spelling}_")
        if symbol is not None:
            _declare_symbol(own_name, symbol, forward, overwrite, reflected, signature)
        summary = (forward.__doc__ or "").strip().partition("\n")[0]
        OPERATORS.append(
            Operator(
                own_name, effect, summary, tuple(aliases), method, tuple(modules), bool(inplace), symbol, sample, random
            )
        )
        return forward

    return declare


def _entry(
    name: str,
    forward: Callable[..., Any],
    signature: Signature,
    as_method: bool,
    is_step: bool = True,
    module: str = "torch",
) -> Callable[..., Any]:
    """What the program calls: checks the arguments, runs `forward` and reports the call."""
    has_old_order = name in OLD_ORDERS
    is_native = not is_written_in_python("torch.Tensor" if as_method else module, name)

    def checked(*args: Any, **kwargs: Any) -> Any:
        out = kwargs.pop("out", None) if kwargs and not as_method and "out" not in signature.keywords else None
        if has_old_order and len(args) > len(signature.positional) and not kwargs:
            args, kwargs = in_todays_order(name, args)
        try:
            args, kwargs = signature.bind(name, as_method, args, kwargs)
            run = forward
            if involves_complex(name, args, kwargs, out):
                run = complex_form(name, module, forward, args, kwargs | {"out": out})
            if out is not None:
                return write_out(name, run, out, args, kwargs)
            if autocast.dtype is not None:
                return keeping_subclass(call_with_casts(name, run, args, kwargs), args)
            return keeping_subclass(run(*args, **kwargs), args)
        except Mismatch as mismatch:
            problem = str(mismatch)
        except (RuntimeError, IndexError):
            read_edges_of_failed(name, args)
            raise
        if fits_no_single_signature(name, as_method, len(args) + len(kwargs) - as_method):
            problem = f"{name}() received an invalid combination of arguments - {problem}"
        if as_method and not is_native and "unexpected keyword" in problem:
            problem = f"Tensor.{problem}"
        raise TypeError(as_wrapper_reports(name, args, problem))

    def entry(*args: Any, **kwargs: Any) -> Any:
        if nesting.inside:
            return checked(*args, **kwargs)
        try:
            return as_one_operator(name, checked, args, kwargs) if is_step else checked(*args, **kwargs)
        except Exception as failure:
            if is_native:
                release_frames(failure)
                del args, kwargs
            raise

    entry.__name__ = entry.__qualname__ = name
    entry.__doc__, entry.__module__ = forward.__doc__, module
    return NativeFunction(entry) if is_native and not as_method else entry


def _attach(name: str, forward: Callable[..., Any], signature: Signature, is_step: bool = True) -> None:
    setattr(Tensor, name, NativeMethod(_entry(name, forward, signature, as_method=True, is_step=is_step)))


def _declare_symbol(
    name: str,
    symbol: str,
    forward: Callable[..., Any],
    overwrite: Callable[..., Any] | None,
    reflected: Callable[..., Any] | None,
    signature: Signature,
) -> None:
    if signature.required == 1:
        setattr(Tensor, f"__{symbol}__", _entry(name, forward, signature, as_method=True))
        return
    setattr(Tensor, f"__{symbol}__", _binary(_entry(name, forward, signature, as_method=True), signature))
    if reflected is not None:
        setattr(Tensor, f"__r{symbol}__", _binary(_entry(name, reflected, signature, as_method=True), signature))
    if overwrite is not None and symbol not in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(Tensor, f"__i{symbol}__", _binary(_entry(f"{name}_", overwrite, signature, as_method=True), signature))


def _binary(entry: Callable[..., Any], signature: Signature) -> Callable[[Tensor, Any], Any]:
    """An operand that the operator does not take is left for Python to offer to the other side."""
    kind = signature.positional_kinds[1]
    tensors_only = kind is not None and kind.exact == (Tensor,)

    def apply(self: Tensor, other: Any) -> Any:
        if isinstance(other, np.ndarray) and entry.__name__ == "eq":  # the one symbol that takes an array itself
            other = FUNCTIONS["torch"]["from_numpy"](other)
        fits = isinstance(other, Tensor) or (not tensors_only and is_operand(other))
        try:
            return entry(self, other) if fits else NotImplemented
        finally:
            del self, other  # or a traceback would hold them

    return apply


def member(name: str | None = None, *, of: type = Tensor) -> Callable[[Forward], Forward]:
    """Attach a function to `Tensor` as a method that is no step of the program, such as `stride`."""

    def attach(function: Forward) -> Forward:
        setattr(of, name or function.__name__, function)
        return function

    return attach


def attribute(name: str | None = None, *, reported: bool = False) -> Callable[[Forward], Forward]:
    """Attach a function to `Tensor` as a property. A `reported` one is an operator, as `.T` is."""

    def attach(getter: Forward) -> Forward:
        own_name = name or getter.__name__
        read = _entry(own_name, getter, Signature(getter), as_method=True) if reported else getter
        setattr(Tensor, own_name, read_only(own_name, read))
        return getter

    return attach


def query(*, modules: Sequence[str] = (), sample: Sample | None = alone) -> Callable[[Forward], Forward]:
    """Declare a method that only asks about a tensor. It is no step of the program."""

    def declare(ask: Forward) -> Forward:
        name = ask.__name__
        signature = Signature(ask)
        _attach(name, ask, signature, is_step=False)
        for module in modules:
            FUNCTIONS.setdefault(module, {})[name] = _entry(name, ask, signature, as_method=False, is_step=False)
        summary = (ask.__doc__ or "").strip().partition("\n")[0]
        OPERATORS.append(Operator(name, "query", summary, (), True, tuple(modules), False, None, sample, False))
        return ask

    return declare
