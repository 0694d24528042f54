import torch

a = torch.ones(1, requires_grad=True)
b = torch.ones(1, requires_grad=True)
torch.autograd.graph.register_multi_grad_hook([a, b], lambda g: print(g))
(a * b * 2).sum().backward()
