import torch
import torch.nn as nn

weight = nn.Parameter(torch.full((2, 2, 3), 0.5 + 0.25j))
x = torch.arange(32.0).view(2, 2, 8).sin()
spectrum = torch.fft.rfft(x)
kept = torch.zeros(2, 2, 5, dtype=torch.cfloat)
kept[:, :, :3] = torch.einsum("bix,iox->box", spectrum[:, :, :3], weight)
y = torch.fft.irfft(kept, n=8)
y.pow(2).mean().backward()
mixed = torch.fft.fft2(x, dim=(0, 1)).real
print(y[0], weight.grad.abs(), mixed.stride())
