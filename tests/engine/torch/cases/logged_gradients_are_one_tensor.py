import torch

w = torch.ones(2, requires_grad=True)
log = []
for k in range(3):
    (w * k).sum().backward()
    log.append(w.grad)
    print(w.grad._version)
    w.grad.zero_()
print(log, log[0] is log[2])
w.grad.data.add_(1)
w.grad /= 2
w.grad[0] = 3
print(w.grad)
w.grad = w.grad * 2
del w.grad
print(w.grad)
