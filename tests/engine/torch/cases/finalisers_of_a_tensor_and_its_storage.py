import weakref
import torch

t = torch.ones(4)
r = weakref.ref(t.storage())
print(r() is None)
f = weakref.finalize(t.untyped_storage(), print, "freed")
g = weakref.finalize(t, print, "tensor")
v = t[1:]
del t
print("a")
v = v.detach()
print("b")
del v
print("c")
