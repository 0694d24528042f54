import torch
import torch.nn as nn

b = nn.Bilinear(2, 3, 4)
nn.init.ones_(b.weight); nn.init.zeros_(b.bias)
y = b(torch.ones(5, 2), torch.ones(5, 3))
print(b, y)
y.sum().backward()
print(b.weight.grad)
