import numpy as np
import torch


class F1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return torch.from_numpy(np.sin(x.numpy()))

    @staticmethod
    def backward(ctx, g):
        return g.numpy()


y = F1.apply(torch.ones(2, requires_grad=True))
print(y)
y.sum().backward()
