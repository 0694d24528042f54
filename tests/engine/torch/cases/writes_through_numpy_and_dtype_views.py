import numpy as np
import torch

t = torch.arange(4.0)
a = t.numpy()
a += 1
print(t, t._version)
t = t + 1
a[0] = 9
print(t)
print(np.shares_memory(a, torch.from_numpy(a).numpy()), torch.from_numpy(a).data_ptr() == a.ctypes.data)
u = torch.from_numpy(a)
v = torch.from_numpy(a)
print(u.untyped_storage().data_ptr() == v.untyped_storage().data_ptr())
u[1:].copy_(v[:-1].clone())
print(a)
k = torch.tensor([1.0]).view(torch.int32)
k += 1
print(k, k._base is None, k.view(torch.float32).item())
ro = np.broadcast_to(np.arange(3.0), (3,))
q = torch.from_numpy(ro)
q[0] = 5
print(ro)
