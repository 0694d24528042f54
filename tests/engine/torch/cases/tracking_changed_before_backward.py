import torch

a = torch.ones(2, requires_grad=True)
y = (a * 2).sum()
a.requires_grad_(False)
y.backward()
print(a.grad)
a = torch.ones(2)
b = torch.ones(2, requires_grad=True)
y = (a * b).sum()
a.requires_grad_()
y.backward()
print(a.grad)
a = torch.ones(2, requires_grad=True)
h = a * 2
y = (h * h).sum()
h.detach_()
y.backward()
print(a.grad, h.grad)
