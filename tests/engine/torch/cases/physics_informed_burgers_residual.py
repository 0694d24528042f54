import math, torch
net = torch.nn.Sequential(torch.nn.Linear(2, 6), torch.nn.Tanh(), torch.nn.Linear(6, 1)).double()
with torch.no_grad():
    for p in net.parameters():
        p.copy_(torch.arange(p.numel()).cos().reshape(p.shape))
X, T = torch.meshgrid(torch.linspace(-1, 1, 3), torch.linspace(0, 1, 2), indexing="ij")
x, t = (v.reshape(-1, 1).double().requires_grad_(True) for v in (X, T))
d = lambda y, v: torch.autograd.grad(y, v, grad_outputs=torch.ones_like(y), create_graph=True)[0]
u = net(torch.hstack([x, t]))
u_x, u_t = d(u, x), d(u, t)
residual = u_t + u * u_x - 0.01 / math.pi * d(u_x, x)
loss = residual.square().mean()
loss.backward()
print(X.stride(), u_x.stride(), u_x.grad_fn.name(), loss)
print(net[0].weight.grad.norm())
