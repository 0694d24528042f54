import math
import torch
import torch.nn as nn
net = nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 3), nn.GELU(), nn.Linear(3, 1)).double()
for p in net.parameters():
    p.data.copy_(torch.linspace(-1, 0.5, p.numel()).view_as(p))
x = torch.linspace(0, 1, 4, dtype=torch.float64).view(-1, 1).requires_grad_()
u = net(x)
u_x = torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]
u_xx = torch.autograd.grad(u_x, x, torch.ones_like(u), create_graph=True)[0]
loss = (u_xx + torch.sin(math.pi * x)).pow(2).mean()
loss.backward()
print(u_x, u_xx, net[0].weight.grad, sep="\n")
