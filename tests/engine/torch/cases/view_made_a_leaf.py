import torch

base = torch.zeros(4)
v = base[:2].requires_grad_()
print(v.is_leaf, base.requires_grad, v._base is base)
(v * 2).sum().backward()
print(v.grad)
u = v[0]
print(u, u._base is base)
base.add_(1)
print(v, u, v.is_leaf)
with torch.no_grad():
    v.add_(1)
print(v, u)
v.add_(1)
