import torch

a = torch.ones(2, requires_grad=True)
a.register_hook(lambda g: g.sum())
a.sum().backward()
