import torch
import torch.nn as nn
import torch.nn.functional as F
from einops import rearrange, repeat

class MambaBlock(nn.Module):
    def __init__(self, d=4, n=3, k=3):
        super().__init__()
        self.in_proj = nn.Linear(d, 4 * d, bias=False)
        self.conv = nn.Conv1d(2 * d, 2 * d, k, groups=2 * d, padding=k - 1)
        self.x_proj = nn.Linear(2 * d, 1 + 2 * n, bias=False)
        self.A_log = nn.Parameter(torch.log(repeat(torch.arange(1, n + 1).float(), "n -> d n", d=2 * d)))
        self.out_proj = nn.Linear(2 * d, d)
        self.n = n

    def forward(self, x):
        b, l, _ = x.shape
        u, gate = self.in_proj(x).chunk(2, dim=-1)
        u = F.silu(rearrange(self.conv(rearrange(u, "b l d -> b d l"))[:, :, :l], "b d l -> b l d"))
        dt, B, C = self.x_proj(u).split([1, self.n, self.n], dim=-1)
        dt = F.softplus(dt).expand_as(u)
        dA = torch.exp(torch.einsum("bld,dn->bldn", dt, -self.A_log.exp()))
        dBu = torch.einsum("bld,bln,bld->bldn", dt, B, u)
        h, ys = torch.zeros_like(dA[:, 0]), []
        for t in range(l):
            h = dA[:, t] * h + dBu[:, t]
            ys.append(torch.einsum("bdn,bn->bd", h, C[:, t]))
        print(u.stride(), dA.stride(), dBu.stride(), h.stride())
        return self.out_proj(torch.stack(ys, 1) * F.silu(gate))

block = MambaBlock()
y = block(torch.randn(2, 5, 4))
y.pow(2).mean().backward()
print(y.shape, type(y.grad_fn).__name__, block.A_log.stride(), block.A_log.grad.stride())
