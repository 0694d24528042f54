import torch
import torch.nn as nn

from torch.func import functional_call
net = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
net[1].weight = net[0].weight
nn.init.ones_(net[0].weight)
x = torch.ones(2)
(slope,) = torch.autograd.grad(net(x).sum(), net.parameters(), create_graph=True)
loss = functional_call(net, {"0.weight": net[0].weight - 0.1 * slope}, x).sum()
loss.backward()
print(loss, net[1].weight, net[1].weight.grad)
