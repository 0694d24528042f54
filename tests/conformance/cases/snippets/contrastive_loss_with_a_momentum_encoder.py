import math
import torch
import torch.nn as nn
import torch.nn.functional as F
import copy

online = nn.Sequential(nn.Linear(4, 3, bias=False))
nn.init.eye_(online[0].weight)
target = copy.deepcopy(online).requires_grad_(False)
logit_scale = nn.Parameter(torch.ones([]) * math.log(1 / 0.5))

views = torch.arange(24.0).sin().view(2, 3, 4)
z1, z2 = F.normalize(online(views[0]), dim=-1), F.normalize(target(views[1]), dim=-1)
logits = logit_scale.exp() * z1 @ z2.t()
labels = torch.arange(len(logits))
loss = (F.cross_entropy(logits, labels) + F.cross_entropy(logits.T, labels)) / 2
loss.backward()
torch.optim.SGD([*online.parameters(), logit_scale], lr=0.5).step()

with torch.no_grad():
    for p, p_ema in zip(online.parameters(), target.parameters()):
        p_ema.mul_(0.9).add_(p, alpha=0.1)
print(f"{loss:.3f} {logit_scale.item():.3f}", target[0].weight.round(decimals=2))
print(F.cosine_similarity(z1[:, None], z2[None], dim=-1).argmax(1))
