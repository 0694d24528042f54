import torch
import torch.nn as nn
from einops import einsum, pack, rearrange, reduce, repeat, unpack
from einops.layers.torch import Rearrange, Reduce

img = torch.arange(2 * 3 * 4 * 4.0).reshape(2, 3, 4, 4)
to_patches = nn.Sequential(Rearrange("b c (h p1) (w p2) -> b (h w) (p1 p2 c)", p1=2, p2=2), nn.LayerNorm(12), nn.Linear(12, 8))
tokens = to_patches(img)
cls = repeat(nn.Parameter(torch.zeros(8)), "d -> b d", b=2)
x, shapes = pack([cls, tokens], "b * d")

q, k, v = rearrange(nn.Linear(8, 24)(x), "b n (three h d) -> three b h n d", three=3, h=2)
attn = einsum(q, k, "b h i d, b h j d -> b h i j").softmax(dim=-1)
merged = rearrange(attn @ v, "b h n d -> b n (h d)")
cls_out, rest = unpack(merged, shapes, "b * d")
nhwc = rearrange(img, "b c h w -> b h w c")
print(to_patches, shapes, q.stride(), cls.stride(), nhwc.data_ptr() == img.data_ptr())
print(reduce(img, "b c (h 2) (w 2) -> b h w", "max"), Reduce("b n d -> b d", "mean")(rest).shape)
