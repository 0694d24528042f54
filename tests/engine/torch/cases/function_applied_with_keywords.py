import torch


class F1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, k=2):
        return x * k

    @staticmethod
    def backward(ctx, g):
        return g, None


a = torch.ones(2, requires_grad=True)
F1.apply(a).sum().backward()
print(F1.apply(a, k=3))
