import torch


def show(t):
    return t, t.stride(), t.storage_offset(), t._base is not None, t._version


class Rev(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, g):
        return g.neg()


a = torch.ones(2, requires_grad=True)
h = a * 2
y = Rev.apply(h)
print(show(y))
with torch.no_grad():
    print(show(Rev.apply(a)))
h.add_(1)
print(y)
y * 2
