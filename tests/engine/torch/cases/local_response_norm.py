import torch
import torch.nn as nn

x = torch.arange(24.).view(1, 6, 2, 2).requires_grad_()
l = nn.LocalResponseNorm(5, k=2)
print(l, l(x), l(x[..., 0]).stride())
