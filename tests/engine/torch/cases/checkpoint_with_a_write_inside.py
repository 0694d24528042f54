import torch
from torch.utils.checkpoint import checkpoint

x = torch.arange(3.0, requires_grad=True)


def f(t):
    e = t.exp()
    e.add_(1)
    return e.sin()


checkpoint(f, x, use_reentrant=False).sum().backward()
print(x.grad)
