import torch


class F1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, k):
        return x * k

    @staticmethod
    def backward(ctx, g):
        return g


F1.apply(torch.ones(2, requires_grad=True), 2).sum().backward()
