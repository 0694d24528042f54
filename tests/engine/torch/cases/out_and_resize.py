import torch

a = torch.arange(6.0).view(2, 3)
o = torch.empty(3, 2).t()
torch.mul(a, 2, out=o)
print(o, o.stride())
v = a[0]
a.resize_(3, 3)
a[2] = 0
print(a, v.untyped_storage().nbytes())
t = a.t()
t.resize_(9)
print(t)
a.resize_(1)
print(a.untyped_storage().nbytes())
