import torch
from torch import nn, distributions as D
class Coupling(nn.Module):
    def __init__(self, mask):
        super().__init__()
        self.register_buffer("mask", mask, persistent=False)
        self.net = nn.Linear(2, 4)
        nn.init.eye_(self.net.weight); nn.init.ones_(self.net.bias)
    def forward(self, x):
        s, t = self.net(x * self.mask).tanh().tensor_split(2, dim=1)
        s, t = s * (1 - self.mask), t * (1 - self.mask)
        return x * s.exp() + t, s.sum(1)
flow = nn.ModuleList(Coupling(m) for m in torch.eye(2))
W = nn.Parameter(torch.tensor([[1.0, 0.5], [-0.3, 2.0]]))
prior = D.MultivariateNormal(torch.zeros(2), torch.eye(2))
z, logdet = torch.tensor([[0.1, -0.4], [1.0, 0.3], [-0.7, 0.2]]), 0
for layer in flow:
    z, ld = layer(z @ W)
    logdet = logdet + ld + torch.slogdet(W)[1]
nll = -(prior.log_prob(z) + logdet).mean()
nll.backward()
print(f"{nll.item():.3f}", W.grad.round(decimals=2), list(flow.state_dict()), flow[1].mask.storage_offset())
