"""`torch.distributions`: those that policies, variational autoencoders and forecasts use."""

from engine.torch.distributions.compound import (
    Gumbel,
    Independent,
    LogNormal,
    MixtureSameFamily,
    TransformedDistribution,
)
from engine.torch.distributions.continuous import Exponential, Laplace, Normal, Uniform
from engine.torch.distributions.discrete import (
    Bernoulli,
    Categorical,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
    Poisson,
)
from engine.torch.distributions.distribution import Distribution
from engine.torch.distributions.gamma_family import Beta, Dirichlet, Gamma, StudentT
from engine.torch.distributions.kl import kl_divergence
from engine.torch.distributions.multivariate import MultivariateNormal
from engine.torch.distributions.transforms import (
    AffineTransform,
    ExpTransform,
    SigmoidTransform,
    TanhTransform,
    Transform,
)

__all__ = [
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Categorical",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "Gamma",
    "Gumbel",
    "Independent",
    "Laplace",
    "LogNormal",
    "MixtureSameFamily",
    "MultivariateNormal",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Poisson",
    "SigmoidTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "kl_divergence",
]
