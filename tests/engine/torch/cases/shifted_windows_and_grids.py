import torch

x = torch.arange(32).view(1, 4, 4, 2)
s = torch.roll(x, (-1, -1), (1, 2))
w = s.view(1, 2, 2, 2, 2, 2).permute(0, 1, 3, 2, 4, 5)
print(s.stride(), w.stride(), w.reshape(-1, 2, 2, 2)[1])
c = torch.stack(torch.meshgrid([torch.arange(2), torch.arange(2)], indexing="ij")).flatten(1)
r = (c[:, :, None] - c[:, None, :]).permute(1, 2, 0)
print(r.stride(), r.contiguous().stride(), r.sum(-1).stride())
r[:, :, 0] += 1
print(r[0])
gy, gx = torch.meshgrid(torch.arange(2.0), torch.arange(3.0))
print(gy.stride(), gx.stride())
gy += 0.5
