import gc
import sys
import weakref
import numpy as np
import torch

w = torch.ones(3, requires_grad=True)
h = w * 2
r = weakref.ref(h)
y = h.sin()
del h
print(r() is None)
y.sum().backward()
print(r() is None)
h = w.exp()
r = weakref.ref(h)
s = weakref.ref(h.untyped_storage())
y = h + 1
del h
print(r() is None, s() is None)
del y
print(s() is None)
h = w * 2
h.retain_grad()
r = weakref.ref(h)
y = h.sum()
del h
print(r() is None)
y.backward()
h = w * 2
h.register_hook(lambda g, h=h: None)
r = weakref.ref(h)
del h
print(r() is None)
gc.collect()
print(r() is None)
a = np.ones(3)
r = weakref.ref(a)
t = torch.from_numpy(a)
del a
print(r() is None)
v = t[1:]
del t
print(r() is None)
del v
print(r() is None)
t = torch.ones(3)
r = weakref.ref(t)
s = weakref.ref(t.untyped_storage())
a = t.numpy()
del t
print(r() is None, s() is None, type(a.base))
del a
print(s() is None)
t = torch.ones(3)
t.me = t
r = weakref.ref(t)
del t
print(r() is None)
gc.collect()
print(r() is None)
a = np.ones(2)
n = sys.getrefcount(a)
t = torch.from_numpy(a)
print(sys.getrefcount(a) - n)
i = torch.tensor([0, 1])
r = weakref.ref(i)
y = w[i]
del i
print(r() is None)
y.sum().backward()
print(r() is None)
