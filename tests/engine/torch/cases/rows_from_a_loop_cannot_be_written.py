import torch

w = torch.ones(2, 2, requires_grad=True)
h = w * 2
for r in h:
    r += 1
