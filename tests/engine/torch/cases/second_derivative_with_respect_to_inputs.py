import torch

x = torch.linspace(0, 1, 3).view(-1, 1).requires_grad_()
a = torch.tensor([[2.0]], requires_grad=True)
u = torch.tanh(x @ a)
du = torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]
d2 = torch.autograd.grad(du, x, torch.ones_like(du), create_graph=True)[0]
print(du, d2)
(d2**2).mean().backward()
print(a.grad, x.grad)
lin = torch.autograd.grad((3 * x).sum(), x, create_graph=True)[0]
print(lin)
torch.autograd.grad(lin.sum(), x)
