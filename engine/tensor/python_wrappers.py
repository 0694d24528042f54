"""Some of PyTorch's functions are Python round a C++ operator, which shows in their errors for a wrong argument."""

from __future__ import annotations

from typing import Any

_COMPARING_SIZES = "mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy binary_cross_entropy_with_logits"
_ASKED_FIRST = dict.fromkeys(_COMPARING_SIZES.split(), ("size", 2)) | {
    "adaptive_avg_pool2d": ("size", 1),
    "adaptive_avg_pool3d": ("size", 1),
    "group_norm": ("dim", 1),
    "interpolate": ("dim", 1),
    "normalize": ("norm", 1),
}
"""The method that the wrapper calls, and on how many of its leading arguments, the last one first."""
_INNER_NAMES = {"cross_entropy": "cross_entropy_loss", "nll_loss": "nll_loss_nd"}


def as_wrapper_reports(name: str, args: tuple[Any, ...], problem: str) -> str:
    """Raises what the wrapper would raise before its operator saw the arguments, or else rewords `problem`."""
    method, count = _ASKED_FIRST.get(name, ("", 0))
    for argument in reversed(args[:count]):
        getattr(argument, method)()
    return _INNER_NAMES.get(name, name) + problem.removeprefix(name) if problem.startswith(name) else problem
