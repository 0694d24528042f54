import torch

w = torch.tensor([1.0, 2], requires_grad=True)
y = (w * w).sum()
w.data.mul_(10)
y.backward()
print(w.grad, w._version)
y = (w * w).sum()
w.data = torch.tensor([5.0, 6])
w.grad = None
y.backward()
print(w.grad)
y = w.exp()
y.data = torch.zeros(2)
w.grad = None
y.sum().backward()
print(w.grad)
w.data -= 1
w.data += w.data
print(w, w._version)
v = w[0]
w.data = torch.zeros(2)
print(v, v._base)
y = (w * w).sum()
w.detach().add_(1)
y.backward()
