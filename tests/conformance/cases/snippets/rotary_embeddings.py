import torch
import torch.nn as nn


class Rotary(nn.Module):
    def __init__(self, dim, base=10000):
        super().__init__()
        inv_freq = 1.0 / (base ** (torch.arange(0, dim, 2).float() / dim))
        self.register_buffer("inv_freq", inv_freq, persistent=False)

    @torch.no_grad()
    def forward(self, x):
        t = torch.arange(x.shape[-2], device=x.device).type_as(self.inv_freq)
        freqs = torch.einsum("i,j->ij", t, self.inv_freq)
        emb = torch.cat((freqs, freqs), dim=-1)
        return emb.cos()[None, None, :, :], emb.sin()[None, None, :, :]


def rotate_half(x):
    x1, x2 = x.chunk(2, dim=-1)
    return torch.cat((-x2, x1), dim=-1)


rope = Rotary(4)
q = torch.ones(1, 3, 2, 4, requires_grad=True).transpose(1, 2)
cos, sin = rope(q)
rotated = q * cos + rotate_half(q) * sin
interleaved = torch.stack((-q[..., 1::2], q[..., ::2]), dim=-1).flatten(-2)
print(rotated[0, 0], rotated.stride(), rope.state_dict())
print(torch.allclose(rotated.norm(dim=-1), q.norm(dim=-1)), interleaved.stride())
