import torch
from torch.utils.checkpoint import checkpoint

x = torch.arange(3.0, requires_grad=True)
m = x * 2
y = checkpoint(lambda t: (print("r"), t.exp().sin())[1], m, use_reentrant=False).sum()
y.backward(retain_graph=True)
print(torch.autograd.grad(y, x, retain_graph=True))
m.add_(1)
y.backward()
print(x.grad)
