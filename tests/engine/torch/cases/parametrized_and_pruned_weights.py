import copy
import torch
import torch.nn as nn

from torch.nn.utils import parametrizations, parametrize, prune
def layer():
    linear = nn.Linear(3, 2)
    linear.weight.data, linear.bias.data = torch.tensor([[1.0, -2, 3], [2, -4, 6.5]]), torch.ones(2)
    return linear
normed = parametrizations.weight_norm(layer())
normed.load_state_dict(nn.utils.weight_norm(layer()).state_dict())
twin = copy.deepcopy(normed)
print(twin, twin.weight, parametrizations.spectral_norm(layer()).weight, parametrizations.weight_norm(layer(), dim=None).weight)
bounded = parametrize.register_parametrization(layer(), "weight", nn.Tanh())
with parametrize.cached():
    print(bounded.weight is bounded.weight)
print(parametrize.remove_parametrizations(bounded, "weight"), bounded.weight)
sparse = prune.ln_structured(prune.l1_unstructured(layer(), "weight", 2), "weight", 1, 2, dim=1)
prune.global_unstructured([(sparse, "weight"), (sparse, "bias")], prune.L1Unstructured, amount=0.2)
sparse(torch.ones(3)).sum().backward()
print(list(sparse.state_dict()), sparse.weight, sparse.weight_orig.grad, prune.remove(sparse, "weight").weight)
print(nn.utils.fuse_linear_bn_eval(layer().eval(), nn.BatchNorm1d(2, eps=3).eval()).weight)
