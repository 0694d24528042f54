"""`torch.version`, and the version string that compares as a version."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

__version__ = "2.13.0+cpu"
cuda = hip = None


def _release(version: Any) -> tuple[int, ...]:
    """The numbers before any suffix, padded so that 2.13 equals 2.13.0."""
    text = version if isinstance(version, str) else ".".join(map(str, version))
    numbers = re.match(r"v?([\d.]*)", text)
    assert numbers is not None
    return (*map(int, filter(None, numbers[1].split("."))), 0, 0, 0)[:3]


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[str, Any], Any]:
    def method(self: str, other: Any) -> Any:
        if not isinstance(other, str | tuple | list):
            return NotImplemented
        return compare((_release(self), "+" in self), (_release(other), "+" in other))

    return method


class TorchVersion(str):
    __slots__ = ()
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))


TorchVersion.__module__ = "torch.torch_version"
