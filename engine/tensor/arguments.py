"""Checks an operator's arguments against its annotations, and objects as PyTorch's argument parser does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.tensor.dtypes import FROM_PYTHON, DType
from engine.tensor.kernels import values
from engine.tensor.memory_format import MemoryFormat, strided
from engine.tensor.real_names import is_overloaded, takes_keyword
from engine.tensor.refusals import unsupported, unsupported_argument
from engine.tensor.tensor import Tensor

Dims = int | Sequence[int]

_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input", "x2": "other"}
_WITHOUT_EFFECT = {"layout": strided, "pin_memory": False, "sparse_grad": False}
_REFUSED = object()


def type_name(value: Any) -> str:
    kind = type(value)
    return (
        f"{kind.__module__}.{kind.__name__}" if kind.__module__ == "numpy" or kind.__name__ == "Size" else kind.__name__
    )


def _tensor(value: Any) -> Any:
    return value if isinstance(value, Tensor) else _REFUSED


def _integer(value: Any) -> Any:
    if isinstance(value, Tensor):
        whole = value.numel() == 1 and value._dtype.numpy.kind in "iu"
        return int(values(value).item()) if whole else _REFUSED
    return int(value) if isinstance(value, int | np.integer) and not isinstance(value, bool) else _REFUSED


def _number(value: Any) -> Any:
    if isinstance(value, Tensor):
        return values(value).item() if not value.ndim and not value.requires_grad else _REFUSED
    if isinstance(value, complex | np.complexfloating):
        unsupported("complex")
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if isinstance(value, int | float) else _REFUSED


def _operand(value: Any) -> Any:
    return value if isinstance(value, Tensor) else _number(value)


def _each(convert: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, tuple | list):
        return _REFUSED
    items = tuple([convert(item) for item in value])
    return _REFUSED if any(item is _REFUSED for item in items) else items


def _dims(value: Any) -> Any:
    return _each(_integer, value) if isinstance(value, tuple | list) else _integer(value)


def _dtype(value: Any) -> Any:
    return FROM_PYTHON.get(value, _REFUSED) if isinstance(value, type) else _REFUSED


class _Kind(NamedTuple):
    label: str
    exact: tuple[type, ...]
    """Types that need no second look."""
    convert: Callable[[Any], Any]


_KINDS = {
    "Tensor": _Kind("Tensor", (Tensor,), _tensor),
    "Operand": _Kind("Tensor", (Tensor, int, float, bool), _operand),
    "Number": _Kind("Number", (int, float, bool), _number),
    "float": _Kind("float", (int, float, bool), _number),
    "int": _Kind("int", (int,), _integer),
    "bool": _Kind("bool", (bool,), lambda value: bool(value) if isinstance(value, np.bool_) else _REFUSED),
    "Dims": _Kind("tuple of ints", (int,), _dims),
    "Sequence[int]": _Kind("tuple of ints", (), lambda value: _each(_integer, value)),
    "Sequence[Tensor]": _Kind("tuple of Tensors", (), lambda value: _each(_tensor, value)),
    "DType": _Kind("torch.dtype", (DType,), _dtype),
    "MemoryFormat": _Kind("torch.memory_format", (MemoryFormat,), lambda value: _REFUSED),
}


def _kind(annotation: Any) -> _Kind | None:
    required = str(annotation).removesuffix(" | None")
    kind = _KINDS.get(required)
    return kind._replace(exact=(*kind.exact, type(None))) if kind and required != annotation else kind


def is_operand(value: Any) -> bool:
    return isinstance(value, Tensor | int | float | complex | np.number | np.bool_)


def mismatch(name: str, problem: str, as_method: bool = False) -> TypeError:
    """PyTorch names the faulty argument only where an operator has a single signature."""
    if is_overloaded(name, as_method):
        return TypeError(f"{name}() received an invalid combination of arguments - {name}(){problem}")
    return TypeError(f"{name}(){problem}")


def sizes_from(name: str, sizes: Sequence[Any], keyword: Any = None, parameter: str = "size") -> tuple[int, ...]:
    """The sizes in `view(2, 3)`, `view((2, 3))` or `view(size=(2, 3))`."""
    if not sizes and keyword is None:
        raise mismatch(name, f' missing 1 required positional arguments: "{parameter}"', as_method=True)
    given = keyword if not sizes else sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes
    if not isinstance(given, tuple | list):
        raise mismatch(name, f": argument '{parameter}' must be tuple of ints, not {type_name(given)}", as_method=True)
    converted = [size if type(size) is int else _integer(size) for size in given]
    for position, size in enumerate(converted):
        if size is not _REFUSED:
            continue
        found = type_name(given[position])
        if position:
            raise TypeError(
                f"{name}(): argument '{parameter}' failed to unpack: item {position + 1} is {found}, not int"
            )
        if given is sizes and len(sizes) > 1:
            raise mismatch(name, f" takes 1 positional argument but {len(sizes)} were given", as_method=True)
        problem = f": argument '{parameter}' (position 1) must be tuple of ints, but it holds {found}"
        raise mismatch(name, problem, as_method=True)
    return tuple(converted)


class Signature:
    """The parameters of an operator's forward function, read without `inspect`, which is slow to ask."""

    def __init__(self, forward: Any) -> None:
        code = forward.__code__
        self.positional = code.co_varnames[: code.co_argcount]
        self.keywords = frozenset(code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount])
        self.required = code.co_argcount - len(forward.__defaults__ or ())
        self.required_keywords = self.keywords - set(self.positional) - set(forward.__kwdefaults__ or ())
        self.any_count, self.any_keyword = bool(code.co_flags & 0x04), bool(code.co_flags & 0x08)
        self.kinds = {name: _kind(annotation) for name, annotation in forward.__annotations__.items()}
        self.positional_kinds = [self.kinds.get(name) for name in self.positional]

    def bind(self, name: str, as_method: bool, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments, with NumPy scalars and the like converted. Raises if they do not fit."""
        if kwargs:
            kwargs = self._bind_keywords(name, as_method, len(args), kwargs)
        if len(args) < self.required or self.required_keywords:
            wanted = (*self.positional[len(args) : self.required], *self.required_keywords)
            if missing := [f'"{parameter}"' for parameter in wanted if parameter not in kwargs]:
                noun = "arguments" if len(missing) == 1 else "argument"  # sic
                raise mismatch(
                    name, f" missing {len(missing)} required positional {noun}: {', '.join(missing)}", as_method
                )
        if len(args) > len(self.positional) and not self.any_count:
            most, given = len(self.positional) - as_method, len(args) - as_method
            if as_method and not most:
                raise TypeError(f"TensorBase.{name}() takes no arguments ({given} given)")
            count = most if self.required == len(self.positional) else f"from {self.required - as_method} to {most}"
            noun = "argument" if count == 1 else "arguments"
            raise mismatch(name, f" takes {count} positional {noun} but {given} were given", as_method)
        for position, (value, kind) in enumerate(zip(args, self.positional_kinds, strict=False)):
            if kind is not None and type(value) not in kind.exact:
                where = f"'{self.positional[position]}' (position {position + 1 - as_method})"
                args = (*args[:position], _converted(name, as_method, where, kind, value), *args[position + 1 :])
        return args, kwargs

    def _bind_keywords(self, name: str, as_method: bool, given: int, kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = {}
        for keyword, value in kwargs.items():
            if keyword not in self.keywords and _NUMPY_SPELLINGS.get(keyword) in self.keywords:
                keyword = _NUMPY_SPELLINGS[keyword]
            if keyword not in self.keywords and not self.any_keyword:
                if not takes_keyword(name, keyword):
                    raise mismatch(name, f" got an unexpected keyword argument '{keyword}'", as_method)
                if value is None or (keyword in _WITHOUT_EFFECT and value is _WITHOUT_EFFECT[keyword]):
                    continue
                unsupported_argument(name, keyword)
            if keyword in self.positional[:given]:
                raise mismatch(name, f" got multiple values for argument '{keyword}'", as_method)
            kind = self.kinds.get(keyword)
            if kind is not None and type(value) not in kind.exact:
                value = _converted(name, as_method, f"'{keyword}'", kind, value)
            bound[keyword] = value
        return bound


def _converted(name: str, as_method: bool, where: str, kind: _Kind, value: Any) -> Any:
    converted = kind.convert(value)
    if converted is not _REFUSED:
        return converted
    if kind.label == "tuple of Tensors" and isinstance(value, tuple | list):
        position = next(position for position, item in enumerate(value) if not isinstance(item, Tensor))
        raise TypeError(f"expected Tensor as element {position} in argument 0, but got {type_name(value[position])}")
    raise mismatch(name, f": argument {where} must be {kind.label}, not {type_name(value)}", as_method)
