import torch


def show(t):
    return t, t.stride(), t.storage_offset(), t._base is not None, t._version


class Rev(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, g):
        return -g


a = torch.ones(2, requires_grad=True)
h = a * 2
y = Rev.apply(h)
print(y, y is h, y._base is h, y.data_ptr() == h.data_ptr())
z = Rev.apply(torch.ones(2))
print(show(z))
with torch.no_grad():
    print(show(Rev.apply(a)))
y.sum().backward()
print(a.grad)
y.add_(1)
