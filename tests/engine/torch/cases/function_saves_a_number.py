import torch


class F1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, k):
        ctx.save_for_backward(x, k)
        return x * k


F1.apply(torch.ones(2, requires_grad=True), 2)
