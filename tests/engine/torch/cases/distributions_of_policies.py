import torch

import torch.distributions as D
mean = (torch.arange(6.0).view(2, 3) / 4).requires_grad_()
spread = torch.tensor([[2.0, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]], requires_grad=True)
action = torch.full((2, 3), 0.3)
normal = D.Independent(D.Normal(mean, spread.diagonal()), 1)
joint = D.MultivariateNormal(mean, spread)
for policy in [
    normal,
    joint,
    D.TransformedDistribution(normal, [D.TanhTransform(cache_size=1), D.AffineTransform(0.1, 2.0), D.SigmoidTransform()]),
    D.MixtureSameFamily(D.Categorical(logits=mean[0, :2]), joint),
    D.Beta(mean + 1, 2.0),
    D.Gamma(2.0, mean + 1),
    D.StudentT(3.0, mean),
    *[kind(mean, 1.5) for kind in (D.Laplace, D.Gumbel, D.LogNormal)],
    D.Exponential(mean + 1),
]:
    chance = policy.log_prob(action)
    chance.sum().backward(retain_graph=True)
    print(type(policy), policy.sample((4,)).shape, chance, mean.grad[0])
print(joint.entropy(), D.kl_divergence(joint, D.MultivariateNormal(action, torch.eye(3))), spread.grad)
latent = D.OneHotCategoricalStraightThrough(logits=mean)
print(latent.rsample().grad_fn.name(), latent.mode, D.kl_divergence(latent, D.OneHotCategorical(action)))
print(D.Poisson(mean + 1).log_prob(torch.ones(3)), D.kl_divergence(D.Bernoulli(logits=mean), D.Bernoulli(action)))
D.MultivariateNormal(mean, -spread)
