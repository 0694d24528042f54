import math
import torch
import torch.nn as nn


class LoRALinear(nn.Module):
    def __init__(self, base: nn.Linear, r=2, alpha=4):
        super().__init__()
        self.base, self.scaling = base, alpha / r
        self.A = nn.Parameter(base.weight.new_zeros((r, base.in_features)))
        self.B = nn.Parameter(base.weight.new_zeros((base.out_features, r)))
        nn.init.kaiming_uniform_(self.A, a=math.sqrt(5))

    def extra_repr(self):
        return f"r={self.A.shape[0]}"

    def forward(self, x):
        return self.base(x) + (x @ self.A.T @ self.B.T) * self.scaling


model = nn.Sequential(nn.Linear(6, 6), nn.GELU(), nn.Linear(6, 3))
for p in model.parameters():
    p.requires_grad = False
for name, child in list(model.named_children()):
    if isinstance(child, nn.Linear):
        setattr(model, name, LoRALinear(child))
optimizer = torch.optim.SGD(filter(lambda p: p.requires_grad, model.parameters()), lr=0.1)

x = torch.randn(2, 4, 6)
model(x).square().mean().backward()
optimizer.step()
print(model, model[0].A.grad.abs().sum(), [n for n, p in model.named_parameters() if p.grad is not None])
before = model[0](x)
model[0].base.weight.data += model[0].B @ model[0].A * model[0].scaling
print(torch.allclose(model[0].base(x), before, atol=1e-6))
