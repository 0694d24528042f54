"""The Kullback-Leibler divergence between two distributions of one family."""

from __future__ import annotations

import math

from engine.tensor.calls import one_operator
from engine.tensor.refusals import unsupported
from engine.tensor.tensor import Tensor
from engine.torch.distributions.continuous import Normal
from engine.torch.distributions.discrete import Categorical
from engine.torch.distributions.distribution import Distribution


@one_operator("kl_divergence")
def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    if isinstance(p, Normal) and isinstance(q, Normal):
        spread = (p.scale / q.scale).pow(2)
        shift = ((p.loc - q.loc) / q.scale).pow(2)
        return (spread + shift - 1 - spread.log()) * 0.5
    if isinstance(p, Categorical) and isinstance(q, Categorical):
        terms = p.probs * (p.logits - q.logits)
        for impossible, term in ((q.probs == 0, math.inf), (p.probs == 0, 0)):
            terms[impossible.expand_as(terms)] = term
        return terms.sum(-1)
    unsupported(f"kl_divergence({type(p).__name__}, {type(q).__name__})")
