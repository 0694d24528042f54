import torch
import torch.nn as nn

p = nn.Parameter(torch.ones(1))
o = torch.optim.AdamW([{"params": [p], "lr": .1}], amsgrad=True)
s = torch.optim.lr_scheduler.OneCycleLR(o, .1, total_steps=5)
for _ in range(2):
    p.sum().backward(); o.step(); s.step()
print(p, s.get_last_lr(), o.state_dict())
