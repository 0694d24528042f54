import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.optim.optimizer import Optimizer


class Lion(Optimizer):
    def __init__(self, params, lr=0.1, beta=0.9):
        super().__init__(params, dict(lr=lr, beta=beta))

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                if len(state) == 0:
                    state["m"] = torch.zeros_like(p, memory_format=torch.preserve_format)
                p.add_(state["m"].lerp_(p.grad, 1 - group["beta"]).sign(), alpha=-group["lr"])


codebook = nn.Embedding(3, 2)
codebook.weight.data.copy_(torch.tensor([[0.0, 0], [1, 1], [2, 0]]))
z = torch.tensor([[0.9, 0.8], [1.8, 0.1]], requires_grad=True)
nearest = torch.cdist(z, codebook.weight).argmin(dim=1)
quantized = codebook(nearest)
loss = F.mse_loss(quantized, z.detach()) + (z + (quantized - z).detach()).sum()
loss.backward()
optimizer = Lion(codebook.parameters())
optimizer.step()
print(optimizer, codebook.weight, z.grad)
