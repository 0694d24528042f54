"""Calls that cannot be given `out=`, though another signature of the same operator can."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.tensor.real_names import fits_no_single_signature
from engine.tensor.tensor import Tensor


def _objection(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> str | None:
    """What the signature with `out` would say."""
    has_dim = "dim" in kwargs or (len(args) > 1 and not isinstance(args[1], bool))
    needs_dim = name in ("median", "nanmedian", "prod", "sum") or (
        name in ("std", "var") and ("unbiased" in kwargs or len(args) > 1)
    )
    if needs_dim and not has_dim:
        return ' missing 1 required positional arguments: "dim"'
    if name == "argsort" and len(args) > 1:
        return f" takes from 2 to 1 positional arguments but {len(args)} were given"
    if name == "argsort" and "stable" not in kwargs:
        return ' missing 1 required positional arguments: "stable"'
    if name == "where":
        given = kwargs | dict(zip(("condition", "input", "other"), args, strict=False))
        for position, role in enumerate(("input", "other"), 2):
            if not isinstance(given.get(role), Tensor):
                place = f" (position {position})" * (position <= len(args))
                return f": argument '{role}'{place} must be Tensor, not {type(given.get(role)).__name__}"
    return None


def check_takes_out(name: str, out: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    if name == "nonzero" and kwargs.get("as_tuple"):
        if not isinstance(out, Tensor):
            raise TypeError(f"nonzero(): argument 'out' must be Tensor, not {type(out).__name__}")
        raise RuntimeError("nonzero does not support the `out` argument together with `as_tuple`")
    objection = _objection(name, args, kwargs)
    if objection is None:
        return
    if fits_no_single_signature(name, False, len(args) + len(kwargs) + 1):
        raise TypeError(f"{name}() received an invalid combination of arguments - this one takes no `out`")
    raise TypeError(name + "()" + objection)
