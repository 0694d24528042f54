import torch

x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
W = torch.eye(2, requires_grad=True)
o = (x @ W).relu().sum(1)
g = torch.autograd.grad(
    outputs=o, inputs=x, grad_outputs=torch.ones(2), create_graph=True, retain_graph=True, only_inputs=True
)[0]
print(g, g.stride())
pen = ((g.view(2, -1).norm(2, dim=1) - 1) ** 2).mean()
pen.backward()
print(pen, W.grad, x.grad)
