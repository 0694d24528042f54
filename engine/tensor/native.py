"""Makes Python's own errors about our objects read as they do for PyTorch's, which are written in C."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn


class NativeType(type):
    """Errors call such a class `torch.Size`, while its `__name__` is `Size`."""

    @property
    def __name__(cls) -> str:  # type: ignore[override]
        return cls.__qualname__

    def rename(cls, name: str, module: str = "torch") -> None:
        cls.__module__, cls.__qualname__ = module, name
        vars(type)["__name__"].__set__(cls, f"{module}.{name}")


class BoundMethod(partial[Any]):
    """What `x.size` is, so that `x.size[0]` fails with the words that people search for."""

    __slots__ = ()

    @property
    def __name__(self) -> str:
        return self.func.__name__

    def __repr__(self) -> str:
        return (
            f"<built-in method {self.func.__name__} of {type(self.args[0]).__name__} object at {id(self.args[0]):#x}>"
        )


BoundMethod.__module__, BoundMethod.__qualname__ = "builtins", "builtin_function_or_method"
vars(type)["__name__"].__set__(BoundMethod, "builtin_function_or_method")


class NativeMethod:
    __slots__ = ("function",)

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __get__(self, instance: Any, owner: type | None = None) -> Callable[..., Any]:
        return self.function if instance is None else BoundMethod(self.function, instance)


def read_only(name: str, getter: Callable[[Any], Any]) -> property:
    def refuse(instance: Any, value: Any) -> NoReturn:
        raise AttributeError(f"attribute '{name}' of 'torch._C.TensorBase' objects is not writable")

    return property(getter, refuse)
