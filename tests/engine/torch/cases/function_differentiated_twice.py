import torch


class Sq(torch.autograd.Function):
    @staticmethod
    def forward(x, p=3):
        return x**p

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0], output)
        ctx.p = inputs[1]

    @staticmethod
    def backward(ctx, g):
        x, y = ctx.saved_tensors
        print(x, y)
        return g * ctx.p * y / x, None


a = torch.tensor(2.0, requires_grad=True, dtype=torch.double)
(g,) = torch.autograd.grad(Sq.apply(a), a, create_graph=True)
print(g)
print(torch.autograd.grad(g, a))
