"""Mixed precision where it does nothing: switched off, or meant for a GPU that the program does not use."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import Any

from engine.tensor.refusals import unsupported
from engine.tensor.storage import ledger


def _refuse_if_in_effect(name: str, device_type: str, enabled: bool) -> None:
    if enabled and (device_type != "cuda" or ledger.peak_on_gpu):
        unsupported(f"{name}('{device_type}')")


class autocast(ContextDecorator):
    __module__ = "torch.amp.autocast_mode"

    def __init__(self, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: Any = None) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"Expected `device_type` of type `str`, not {type(device_type)}")
        self.device, self._wanted = device_type, enabled

    def __enter__(self) -> autocast:
        _refuse_if_in_effect("torch.autocast", self.device, self._wanted)
        return self

    def __exit__(self, *raised: object) -> None:
        _refuse_if_in_effect("torch.autocast", self.device, self._wanted)


class GradScaler:
    __module__ = "torch.amp.grad_scaler"

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._device, self._wanted = device, enabled
        self.is_enabled()

    def is_enabled(self) -> bool:
        _refuse_if_in_effect("GradScaler", self._device, self._wanted)
        return False

    def scale(self, outputs: Any) -> Any:
        self.is_enabled()
        return outputs

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.step(*args, **kwargs)

    def get_scale(self) -> float:
        self.is_enabled()
        return 1.0

    def state_dict(self) -> dict[str, Any]:
        return {}

    def unscale_(self, optimizer: Any) -> None:
        """Nothing was scaled."""

    def update(self, new_scale: Any = None) -> None:
        """There is no scale to adjust."""

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """There is no state to restore."""
