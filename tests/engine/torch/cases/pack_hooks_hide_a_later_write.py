import torch

a = torch.tensor([1.0, 2], requires_grad=True)
with torch.autograd.graph.saved_tensors_hooks(lambda t: t, lambda t: t):
    h = a * 1
    y = h * h
h.add_(1)
y.sum().backward()
print(a.grad)
