import torch

g = torch.tensor([1.0, 2.0], requires_grad=True)
d = torch.tensor([0.5, -0.5], requires_grad=True)
fake = g.tanh()
(fake * d).sum().backward(retain_graph=True)
with torch.no_grad():
    d -= 0.1 * d.grad
(fake * d).sum().backward()
print(g.grad, d.grad, d._version)
out = (fake.detach() * d).sum()
d.data.clamp_(-0.01, 0.01)
out.backward()
print(d.grad)
