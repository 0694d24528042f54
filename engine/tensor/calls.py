"""Tells the observer of the calls that the program makes, and not of those that the engine makes for it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from engine import observer

Function = TypeVar("Function", bound=Callable[..., Any])


class Nesting:
    __slots__ = ("inside",)

    def __init__(self) -> None:
        self.inside = False
        """An operator is running."""


nesting = Nesting()


def as_one_operator(name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `function`, and report it under `name` unless another operator is already running."""
    if nesting.inside:
        return function(*args, **kwargs)
    nesting.inside = True
    try:
        result = function(*args, **kwargs)
    except Exception:
        observer.current.failed(name, args, kwargs)
        raise
    else:
        observer.current.operated(name, args, kwargs, result)
        return result
    finally:
        nesting.inside = False


def release_frames(failure: BaseException) -> None:
    """PyTorch's operators are C++, so a traceback holds none of their arguments. Empty the engine's finished frames."""
    entry = failure.__traceback__
    while entry is not None:
        if entry.tb_frame.f_globals.get("__name__", "").startswith("engine."):
            with suppress(RuntimeError):  # still running
                entry.tb_frame.clear()
        entry = entry.tb_next


def one_operator(name: str) -> Callable[[Function], Function]:
    """Make a function or method count as a single operator, whatever it calls."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return as_one_operator(name, function, args, kwargs)

        return cast(Function, call)

    return decorate


def call_program(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call back into the program, as for a hook. Its operators are its own again."""
    was_inside, nesting.inside = nesting.inside, False
    try:
        return function(*args, **kwargs)
    finally:
        nesting.inside = was_inside


class unreported:
    """A block of the engine's own work that is no step of the program."""

    __slots__ = ("was_inside",)

    def __enter__(self) -> None:
        self.was_inside, nesting.inside = nesting.inside, True

    def __exit__(self, *raised: object) -> None:
        nesting.inside = self.was_inside
