import torch

a = torch.ones(4, requires_grad=True)
p, q = (a * 1).split(2)
q.register_hook(lambda g: print("q", g))
q.retain_grad()
p.sum().backward()
print(q.grad, a.grad)
