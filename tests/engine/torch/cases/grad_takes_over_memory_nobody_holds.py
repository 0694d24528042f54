import torch


def show(t):
    return t, t.stride(), t.storage_offset(), t._base is not None, t._version


a = torch.ones(2, requires_grad=True)
kept = []
a.register_hook(kept.append)
(a * 2).sum().backward()
print(kept[0].data_ptr() == a.grad.data_ptr(), a.grad._version)
b = torch.ones(2, requires_grad=True)
seed = torch.ones(2)
b.backward(seed)
print(b.grad.data_ptr() == seed.data_ptr())
c = torch.ones(2, requires_grad=True)
c.view(2).backward(seed)
print(c.grad.data_ptr() == seed.data_ptr(), c.grad._base is None)
d = torch.ones(2, requires_grad=True)
e = torch.ones(2, requires_grad=True)
((d + e) * 2).sum().backward()
print(d.grad.data_ptr() == e.grad.data_ptr(), d.grad._version, e.grad._version)
f = torch.ones(2, requires_grad=True)
g = torch.ones(2, requires_grad=True)
(torch.cat([f, g]) * 2).sum().backward()
print(show(f.grad), show(g.grad))
