import torch

x = torch.tensor([0.5, -0.5])
x.requires_grad = True
for _ in range(2):
    (x**2).sum().backward()
    print(x.grad, x.is_leaf)
    x = x + 0.1 * x.grad.sign()
