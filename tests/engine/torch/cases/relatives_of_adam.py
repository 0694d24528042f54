import torch
import torch.nn as nn

for k in (torch.optim.Adamax, torch.optim.NAdam, torch.optim.RAdam):
    p = nn.Parameter(torch.ones(2)); o = k([p], lr=.1, weight_decay=.1)
    for _ in range(7):
        o.zero_grad(); (p * p * torch.tensor([1., -2.])).sum().backward(); o.step()
    print(p, o.state_dict(), o)
