import torch

a = torch.ones(2, requires_grad=True)
b = torch.ones(2, requires_grad=True)
e = a.exp()
y = (e + b * 2).sum()
e.add_(1)
try:
    y.backward()
except RuntimeError:
    print(a.grad, b.grad)
