import torch

a = torch.ones(2, requires_grad=True)
h = a * 2
h.retain_grad()
y = h.sum()
torch.autograd.grad(y, a, retain_graph=True)
print(h.grad)
print(torch.autograd.grad(y, h), h.grad)
a = torch.ones(2, requires_grad=True)
h = a * 2
h.retain_grad()
y = (h * h).sum()
print(torch.autograd.grad(y, h))
h.sum().backward()
print(h.grad, a.grad)
