import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(0)
experts = nn.ModuleList(nn.Sequential(nn.Linear(4, 8), nn.SiLU(), nn.Linear(8, 4)) for _ in range(3))
gate = nn.Linear(4, 3, bias=False)
with torch.no_grad():
    gate.weight.copy_(torch.eye(3, 4))

x = torch.arange(24.0).cos().view(2, 3, 4)
flat = x.view(-1, 4)
weights, chosen = torch.topk(F.softmax(gate(flat), dim=1, dtype=torch.float), k=2, dim=-1)
weights /= weights.sum(dim=-1, keepdim=True)
routing = F.one_hot(chosen, num_classes=3).permute(2, 1, 0)
out = torch.zeros_like(flat)
for e, expert in enumerate(experts):
    slot, token = torch.where(routing[e])
    out.index_add_(0, token, expert(flat[token]) * weights[token, slot, None])
out.sum().backward()
print(experts, weights, torch.bincount(chosen.flatten()), type(out.grad_fn).__name__, sep="\n")
