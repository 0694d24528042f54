import torch
import torch.nn as nn

net = nn.Linear(2, 2)
for p in net.parameters():
    nn.init.constant_(p, 0.5)
average = [torch.zeros_like(p) for p in net.parameters()]
with torch.no_grad():
    torch._foreach_lerp_(average, list(net.parameters()), 0.1)
    norms = torch._foreach_norm(average)
    torch._foreach_mul_(list(net.parameters()), 2)
print(average, norms, net.weight._version)
