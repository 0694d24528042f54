import torch


def show(t):
    return t, t.stride(), t.storage_offset(), t._base is not None, t._version


class Inc(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        x.add_(1)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx, g):
        print(ctx.saved_tensors)
        return g * 3


a = torch.ones(3, requires_grad=True)
h = a * 2
y = Inc.apply(h)
print(show(y), y is h)
y.sum().backward()
print(a.grad)
h = a * 2
v = Inc.apply(h[1:])
print(show(v), show(h))
h.sum().backward()
print(a.grad)
Inc.apply(a)
