import torch
import torch.nn as nn
import torch.nn.functional as F


class CachedAttention(nn.Module):
    def __init__(self, dim=8, heads=4, kv_heads=2, max_len=6):
        super().__init__()
        self.heads, self.kv_heads, self.hd = heads, kv_heads, dim // heads
        self.wq = nn.Linear(dim, dim, bias=False)
        self.wkv = nn.Linear(dim, 2 * kv_heads * self.hd, bias=False)
        self.register_buffer("cache_k", torch.zeros(1, max_len, kv_heads, self.hd))
        self.register_buffer("cache_v", torch.zeros(1, max_len, kv_heads, self.hd))

    def repeat_kv(self, x):
        b, t, h, d = x.shape
        return x[:, :, :, None, :].expand(b, t, h, self.heads // h, d).reshape(b, t, self.heads, d)

    def forward(self, x, start):
        b, t, _ = x.shape
        q = self.wq(x).view(b, t, self.heads, self.hd)
        k, v = self.wkv(x).view(b, t, 2, self.kv_heads, self.hd).unbind(2)
        self.cache_k[:, start : start + t] = k
        self.cache_v[:, start : start + t] = v
        k, v = (self.repeat_kv(c[:, : start + t]).transpose(1, 2) for c in (self.cache_k, self.cache_v))
        y = F.scaled_dot_product_attention(q.transpose(1, 2), k, v, is_causal=t > 1)
        return y.transpose(1, 2).reshape(b, t, -1)


layer = CachedAttention().eval()
x = torch.randn(1, 5, 8)
with torch.inference_mode():
    whole = layer(x, 0)
    steps = torch.cat([layer(x[:, :3], 0)] + [layer(x[:, i : i + 1], i) for i in (3, 4)], dim=1)
print(torch.allclose(whole, steps, atol=1e-5), whole.stride(), whole.requires_grad, layer.cache_k._version)
