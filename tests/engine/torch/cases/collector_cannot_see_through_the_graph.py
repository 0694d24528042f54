import gc
import weakref
import torch


def f():
    p = torch.ones(2, requires_grad=True)
    p.sin().sum().backward(create_graph=True)
    return weakref.ref(p.untyped_storage())


r = f()
gc.collect()
print(r() is None)


class L(torch.autograd.Function):
    @staticmethod
    def forward(ctx, v):
        ctx.o = v * 2
        return ctx.o

    @staticmethod
    def backward(ctx, g):
        return g


y = L.apply(torch.ones(2, requires_grad=True))
r = weakref.ref(y.untyped_storage())
del y
gc.collect()
print(r() is None)
w = torch.ones(2, requires_grad=True)
h = w * 2
h.out = h.sin()
r = weakref.ref(h)
del h
gc.collect()
print(r() is None)
with torch.autograd.graph.saved_tensors_hooks(lambda t: t, lambda t: t):
    y = w.exp()
r = weakref.ref(y)
del y
print(r() is None)
gc.collect()
print(r() is None)
