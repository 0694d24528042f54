"""Whether operators are being recorded, and how."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Mode:
    __slots__ = ("anomaly", "deferred", "grad_enabled", "inference", "saved_hooks")

    def __init__(self) -> None:
        self.grad_enabled = True
        self.inference = False
        self.anomaly = False
        self.saved_hooks: list[tuple[Callable[[Any], Any], Callable[[Any], Any]]] = []
        """Pairs of pack and unpack hooks. The innermost applies."""
        self.deferred: list[Any] | None = None
        """While an in-place operator computes, its recordings wait here for the write."""


mode = Mode()


class recording:
    """Switch recording on or off for a block."""

    __slots__ = ("before", "enabled")

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled

    def __enter__(self) -> None:
        self.before, mode.grad_enabled = mode.grad_enabled, self.enabled

    def __exit__(self, *raised: object) -> None:
        mode.grad_enabled = self.before
