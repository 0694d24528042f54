import torch

w = torch.tensor([1.0, 2.0], requires_grad=True)
for cg in (False, True):
    (g,) = torch.autograd.grad((w**2).sum(), w, create_graph=cg)
    fast = w - 0.1 * g
    print(g, fast, torch.autograd.grad((fast**3).sum(), w))
