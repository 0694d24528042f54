import torch

a = torch.ones(2, requires_grad=True)
h = a * 2
h.register_hook(lambda g: print("before", g))
h.retain_grad()
h.mul_(3)
h.register_hook(lambda g: print("after", g))
h.sum().backward()
print(h.grad, a.grad, h.retains_grad)
a.register_hook(lambda g: g.mul_(2))
a.sum().backward()
