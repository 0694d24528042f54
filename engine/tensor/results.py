"""The named tuples that operators such as `max` and `sort` return."""

from __future__ import annotations

from operator import itemgetter
from typing import Any

RETURN_TYPES: dict[str, type] = {}


class NamedResult(tuple[Any, ...]):
    __slots__ = ()
    __match_args__: tuple[str, ...] = ()

    def __repr__(self) -> str:
        fields = ",\n".join(f"{name}={value!r}" for name, value in zip(self.__match_args__, self, strict=True))
        return f"torch.return_types.{type(self).__name__}(\n{fields})"


def named_result(name: str, *fields: str) -> type[NamedResult]:
    """The class `torch.return_types.<name>`. Make one from a sequence: `Max((values, indices))`."""
    members = {field: property(itemgetter(position)) for position, field in enumerate(fields)}
    body = {"__slots__": (), "__module__": "torch.return_types", "__match_args__": fields, **members}
    RETURN_TYPES[name] = result_class = type(name, (NamedResult,), body)
    return result_class
