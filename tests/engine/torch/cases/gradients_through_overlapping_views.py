import torch

x = torch.arange(5.0, requires_grad=True)
w = x.as_strided((3, 3), (1, 1))
w.sum().backward()
print(x.grad)
e = torch.ones(1).expand(3).requires_grad_()
(e * x[:3]).sum().backward()
print(e.grad, e.grad.stride())
h = x * 1
d = h.view(5, 1).expand(5, 2)[:, 0]
d.mul_(2)
print(h, d)
x.grad = None
h.sum().backward()
print(x.grad)
m = torch.ones(2, 2, requires_grad=True)
n = m * 2
n.diagonal().zero_()
n.fill_diagonal_(3)
print(n)
n.sum().backward()
print(m.grad)
