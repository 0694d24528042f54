import torch
import torch.nn as nn


def window_partition(x, size):
    B, H, W, C = x.shape
    x = x.view(B, H // size, size, W // size, size, C)
    return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, size, size, C)


def window_reverse(windows, size, H, W):
    x = windows.view(-1, H // size, W // size, size, size, windows.shape[-1])
    return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(x.size(0), H, W, -1)


x = nn.LayerNorm(6)(torch.randn(2, 6, 4, 4).permute(0, 2, 3, 1))
windows = window_partition(torch.roll(x, shifts=(-1, -1), dims=(1, 2)), 2)
coords = torch.flatten(torch.stack(torch.meshgrid([torch.arange(2), torch.arange(2)], indexing="ij")), 1)
relative = (coords[:, :, None] - coords[:, None, :]).permute(1, 2, 0).contiguous()
relative[:, :, 0] += 1
relative[:, :, 1] += 1
relative[:, :, 0] *= 3
table = nn.Parameter(torch.zeros(9, 2))
bias = table[relative.sum(-1).view(-1)].view(4, 4, -1).permute(2, 0, 1)
bias.sum().backward()
restored = torch.roll(window_reverse(windows, 2, 4, 4), shifts=(1, 1), dims=(1, 2))
print(relative.sum(-1), table.grad[:, 0], torch.equal(restored, x), x.stride())
