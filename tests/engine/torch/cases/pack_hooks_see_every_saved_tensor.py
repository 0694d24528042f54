import torch


def pack(t):
    print("pack", t)
    return t.detach().half()


def unpack(t):
    print("unpack", t)
    return t.float()


a = torch.tensor([1.0, 2], requires_grad=True)
b = torch.tensor([3.0, 4], requires_grad=True)
with torch.autograd.graph.saved_tensors_hooks(pack, unpack):
    c = (a * b).exp() * 2
    d = c / b
    e = d.view(1, 2) @ b.view(2, 1)
    f = e.relu_()
    g = f**a
g.sum().backward()
print(a.grad)
