import torch

w = torch.tensor([2.0, 3], requires_grad=True)
h = w * 1
h *= h
print(h)
h.sum().backward()
print(w.grad)
