import math
import torch
import torch.nn as nn
import torch.nn.functional as F
from dataclasses import dataclass


@dataclass
class Config:
    n_embd: int = 16
    n_head: int = 4
    block_size: int = 8
    dropout: float = 0.1


class CausalSelfAttention(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.qkv = nn.Linear(cfg.n_embd, 3 * cfg.n_embd)
        self.proj = nn.Linear(cfg.n_embd, cfg.n_embd)
        self.drop = nn.Dropout(cfg.dropout)
        self.n_head = cfg.n_head
        self.register_buffer("mask", torch.tril(torch.ones(cfg.block_size, cfg.block_size))[None, None])

    def forward(self, x):
        B, T, C = x.size()
        q, k, v = (t.view(B, T, self.n_head, C // self.n_head).transpose(1, 2) for t in self.qkv(x).split(C, dim=2))
        att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
        att = att.masked_fill(self.mask[:, :, :T, :T] == 0, float("-inf"))
        att = F.softmax(att, dim=-1)
        print(q.stride(), att.shape, torch.allclose(att.sum(-1), torch.ones(B, self.n_head, T)))
        y = self.drop(att) @ v
        return self.proj(y.transpose(1, 2).contiguous().view(B, T, C))


attn = CausalSelfAttention(Config())
x = torch.randn(2, 6, 16, requires_grad=True)
out = attn(x)
out[:, 2].sum().backward()
print(attn, out.shape, out.grad_fn.name())
print("future leaks:", x.grad[:, 3:].abs().max().item())
