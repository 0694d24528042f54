import torch

x = torch.arange(6).view(2, 3)
xt = x.t()
try:
    row = xt.view(6)
except RuntimeError:
    row = None
packed = xt.contiguous()
flat = packed.view(6)
again = packed.contiguous()
print(flat, again is packed)
