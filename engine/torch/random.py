"""`torch.random`: the default generator's seed and state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from engine.tensor.randomness import default_generator

manual_seed, initial_seed, seed = default_generator.manual_seed, default_generator.initial_seed, default_generator.seed
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state


@contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, *, device_type: str = "cuda") -> Iterator[None]:
    """What is drawn inside the block does not change what is drawn after it."""
    before = default_generator._seed, default_generator._draws
    try:
        yield
    finally:
        if enabled:
            default_generator._seed, default_generator._draws = before
