import torch


class F1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, g):
        return g * ctx.scale


F1.apply(torch.ones(2, requires_grad=True)).sum().backward()
