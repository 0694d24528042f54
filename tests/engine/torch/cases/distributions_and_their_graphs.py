import torch

from torch.distributions import Bernoulli, kl_divergence
from torch.distributions.categorical import Categorical
from torch.distributions.normal import Normal


def graph(node):
    return node and (node.name(), [graph(child) for child, _ in node.next_functions])


scores = torch.tensor([[0.2, 0.5, 0.3], [0.1, 0.1, 0.7]], requires_grad=True)
spread = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
normal, classes = Normal(scores, spread), Categorical(logits=scores)
for family, value in [(normal, torch.ones(3)), (Normal(0, 1), torch.ones(2)), (classes, torch.tensor([0, 2])), (Categorical(scores), torch.tensor(1)), (Bernoulli(scores), torch.ones(3)), (Bernoulli(logits=scores), torch.zeros(2, 3))]:
    print(family, family.batch_shape, type(family))
    for draw in (family.sample(), family.sample((4,))):
        print(draw.shape, draw.stride(), draw.dtype, draw.requires_grad)
    for result in (family.log_prob(value), family.entropy()):
        print(result, result.stride(), graph(result.grad_fn))
for result in (normal.cdf(spread), normal.icdf(scores), kl_divergence(normal, Normal(0, 1)), kl_divergence(classes, Categorical(scores))):
    print(result, graph(result.grad_fn))
print(graph(normal.rsample().grad_fn))
for mistake in (lambda: Normal(scores, -spread), lambda: Categorical(scores * torch.nan), lambda: classes.log_prob(torch.tensor(3)), lambda: classes.log_prob(torch.ones(5)), lambda: normal.log_prob(1.0), lambda: normal.sample(3), classes.rsample, Categorical):
    try:
        mistake()
    except Exception as error:
        print(type(error).__name__, str(error).split()[:5])
del draw
