import torch

w = torch.ones(4, requires_grad=True)
v = w.view(2, 2)
with torch.no_grad():
    w.add_(1)
print(v)
v.sum().backward()
print(w.grad)
a, b = w.chunk(2)
with torch.no_grad():
    w.add_(1)
print(a)
a * 2
