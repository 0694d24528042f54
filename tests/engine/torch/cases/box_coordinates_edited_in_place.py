import torch

p = torch.tensor([[1.0, 2.0, 3.0, 4.0]], requires_grad=True)
b = p.sigmoid()
c = b.clone()
c[..., :2] = b[..., :2] - b[..., 2:] / 2
c[..., 2:] += c[..., :2]
c[:, 0].clamp_(0, 1)
print(c, c._version)
c.sum().backward(retain_graph=True)
print(p.grad)
b[..., 0] *= 2
b.sum().backward()
