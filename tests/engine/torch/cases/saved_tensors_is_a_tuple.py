import torch


class F1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, g):
        x = ctx.saved_tensors
        return 2 * x * g


F1.apply(torch.ones(2, requires_grad=True)).sum().backward()
