import math
import torch
import torch.nn as nn
import torch.nn.functional as F

T = 10
betas = torch.linspace(1e-4, 0.2, T)
alphas_cumprod = torch.cumprod(1.0 - betas, axis=0)
alphas_cumprod_prev = F.pad(alphas_cumprod[:-1], (1, 0), value=1.0)


def extract(a, t, shape):
    return a.gather(-1, t).reshape(t.shape[0], *((1,) * (len(shape) - 1)))


def timestep_embedding(t, dim):
    freqs = torch.exp(-math.log(10000) * torch.arange(dim // 2, dtype=torch.float32) / (dim // 2))
    args = t[:, None].float() * freqs[None]
    return torch.cat([args.cos(), args.sin()], dim=-1)


film, conv = nn.Sequential(nn.Mish(), nn.Linear(8, 8)), nn.Conv1d(4, 4, 3, padding=1, groups=2)
x0, t = torch.randn(3, 4, 7), torch.tensor([0, 4, 9])
noise = torch.randn_like(x0)
xt = extract(alphas_cumprod.sqrt(), t, x0.shape) * x0 + extract((1 - alphas_cumprod).sqrt(), t, x0.shape) * noise
scale, shift = film(timestep_embedding(t, 8))[..., None].chunk(2, dim=1)
loss = F.smooth_l1_loss(conv(xt) * (scale + 1) + shift, noise)
loss.backward()
print(alphas_cumprod_prev, timestep_embedding(t, 4), scale.stride(), conv.weight.grad.shape, sep="\n")
