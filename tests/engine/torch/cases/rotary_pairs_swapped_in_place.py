import torch

x = torch.arange(16.0).view(1, 2, 2, 4).transpose(1, 2)
a, b = x[..., ::2], x[..., 1::2]
r = torch.stack((-b, a), dim=-1)
f = r.flatten(-2)
print(r.stride(), f.stride(), f, torch.cat((-x[..., 2:], x[..., :2]), -1).stride())
x[..., ::2], x[..., 1::2] = x[..., 1::2], x[..., ::2]
print(x)
