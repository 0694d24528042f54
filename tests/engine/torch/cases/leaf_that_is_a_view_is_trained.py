import torch

w = torch.arange(4.0).view(2, 2).requires_grad_()
for _ in range(2):
    (w * w).sum().backward()
    with torch.no_grad():
        w -= 0.1 * w.grad
        w.grad.zero_()
    print(w, w.is_leaf)
w[0].add_(1)
