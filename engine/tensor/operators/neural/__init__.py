"""The operators of neural networks, by family. Importing this package declares them."""

from engine.tensor.operators.neural import (
    activations,
    attention,
    bilinear,
    classification,
    convolution,
    distances,
    dropout,
    interpolation,
    linear,
    losses,
    normalization,
    patches,
    pooling,
    probability_losses,
    rectifiers,
    unpooling,
)

__all__ = [
    "activations",
    "attention",
    "bilinear",
    "classification",
    "convolution",
    "distances",
    "dropout",
    "interpolation",
    "linear",
    "losses",
    "normalization",
    "patches",
    "pooling",
    "probability_losses",
    "rectifiers",
    "unpooling",
]
