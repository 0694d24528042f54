"""Seeded random values. Each draw takes its own seed when it is asked for, so it can be made at any later time."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.random

from engine.tensor.devices import Device
from engine.tensor.dtypes import uint8
from engine.tensor.kernels import from_values, values
from engine.tensor.storage import Array, Recipe
from engine.tensor.tensor import Tensor

Seed = tuple[int, int]
_DEFAULT_SEED = 67280421310721


class Generator:
    def __init__(self, device: Any = "cpu") -> None:
        self.device = Device(device)
        self._seed, self._draws = _DEFAULT_SEED, 0

    def manual_seed(self, seed: int) -> Generator:
        self._seed, self._draws = int(seed) % 2**64, 0
        return self

    def initial_seed(self) -> int:
        return self._seed

    def seed(self) -> int:
        """A run must replay the same, so the new seed follows from the old."""
        return self.manual_seed(int(next_rng(self).integers(2**63)))._seed

    def get_state(self) -> Tensor:
        return from_values(np.array([self._seed, self._draws], np.uint64).view(np.uint8), uint8)

    def set_state(self, new_state: Tensor) -> Generator:
        self._seed, self._draws = values(new_state).copy().view(np.uint64).tolist()
        return self


Generator.__module__ = "torch._C"

default_generator = Generator()


def next_seed(generator: Generator | None = None) -> Seed:
    generator = generator or default_generator
    generator._draws += 1
    return generator._seed, generator._draws


def next_rng(generator: Generator | None = None) -> np.random.Generator:
    return np.random.default_rng(next_seed(generator))


def _uniform(count: int, seed: Seed, low: float, high: float, bits: int) -> Array:
    """Kept to as many bits as the dtype has, so that rounding never reaches `high`."""
    return low + (high - low) * (np.floor(np.random.default_rng(seed).random(count) * 2.0**bits) / 2.0**bits)


def _normal(count: int, seed: Seed, mean: float, std: float) -> Array:
    return mean + std * np.random.default_rng(seed).standard_normal(count)


def _integers(count: int, seed: Seed, low: int, high: int) -> Array:
    return np.random.default_rng(seed).integers(low, high, count)


def _bernoulli(count: int, seed: Seed, p: float) -> Array:
    return np.random.default_rng(seed).random(count) < p


def _exponential(count: int, seed: Seed, rate: float) -> Array:
    return np.random.default_rng(seed).exponential(1 / rate, count)


def uniform_recipe(low: float = 0, high: float = 1, generator: Generator | None = None, bits: int = 24) -> Recipe:
    return Recipe(_uniform, (next_seed(generator), low, high, bits))


def normal_recipe(mean: float = 0, std: float = 1, generator: Generator | None = None) -> Recipe:
    return Recipe(_normal, (next_seed(generator), mean, std))


def integer_recipe(low: int, high: int, generator: Generator | None = None) -> Recipe:
    return Recipe(_integers, (next_seed(generator), low, high))


def bernoulli_recipe(p: float, generator: Generator | None = None) -> Recipe:
    return Recipe(_bernoulli, (next_seed(generator), p))


def exponential_recipe(rate: float, generator: Generator | None = None) -> Recipe:
    return Recipe(_exponential, (next_seed(generator), rate))


def _pairs(count: int, parts: Recipe) -> Array:
    return parts.make(2 * count, *parts.args).view(np.complex128)


def paired(parts: Recipe) -> Recipe:
    """Complex values whose real and imaginary parts are drawn in turn."""
    return Recipe(_pairs, (parts,))
