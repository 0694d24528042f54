import torch

W = torch.tensor([[0.5]], requires_grad=True)
h = torch.ones(1, 1)
for step in range(3):
    h = torch.tanh(h @ W)
    h.sum().backward(retain_graph=True)
    with torch.no_grad():
        W -= 0.1 * W.grad
    print(step, h, W)
