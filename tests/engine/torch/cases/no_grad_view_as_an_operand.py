import weakref
import torch

w = torch.ones(4, requires_grad=True)
with torch.no_grad():
    v = w[:2]
o = torch.ones(2)
r = weakref.ref(o.untyped_storage())
y = v * o
del o
print(v.requires_grad, y, r() is None)
z = torch.ones(2, requires_grad=True) * 2
r = weakref.ref(z.untyped_storage())
y = v * z
del z
print(r() is None, [f and f.name() for f, _ in y.grad_fn.next_functions])
y.sum().backward()
print(w.grad)
