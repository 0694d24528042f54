import torch
import torch.nn as nn
from torch import autograd

G = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(True), nn.Linear(8, 4), nn.Tanh())
D = nn.Sequential(nn.Linear(4, 8), nn.LeakyReLU(0.2, inplace=True), nn.Linear(8, 1))
opt_g = torch.optim.RMSprop(G.parameters(), lr=5e-5)
opt_d = torch.optim.Adam(D.parameters(), lr=1e-4, betas=(0.5, 0.9))


def gradient_penalty(real, fake):
    alpha = torch.rand(real.size(0), 1).expand_as(real)
    mixed = (alpha * real + (1 - alpha) * fake).requires_grad_(True)
    score = D(mixed)
    grads = autograd.grad(outputs=score, inputs=mixed, grad_outputs=torch.ones_like(score), create_graph=True, retain_graph=True, only_inputs=True)[0]
    return ((grads.norm(2, dim=1) - 1) ** 2).mean()


real, fake = torch.randn(6, 4), G(torch.randn(6, 3))
d_loss = D(fake.detach()).mean() - D(real).mean() + 10 * gradient_penalty(real, fake.detach())
d_loss.backward()
print([p.grad is None for p in G.parameters()], D[0].weight.grad.shape)

g_loss = -D(fake).mean()
opt_d.step()  # too early: the generator's loss still needs these weights
g_loss.backward()
