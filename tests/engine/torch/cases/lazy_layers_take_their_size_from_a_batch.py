import copy
import torch
import torch.nn as nn

def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, str(error).split()[:5])


net = nn.Sequential(nn.LazyConv2d(4, 3, groups=2), nn.LazyBatchNorm2d(), nn.LazyConvTranspose2d(2, 2), nn.Flatten(), nn.LazyLinear(3))
print(net, net.state_dict())
optimizer = torch.optim.SGD(net.double().parameters(), lr=0.1)
attempt(lambda: sum(p.numel() for p in net.parameters()))
attempt(lambda: net[4].weight.shape)
attempt(lambda: nn.init.xavier_uniform_(net[4].weight))
attempt(lambda: nn.init.normal_(net[4].weight))
attempt(lambda: torch.ones(1) * net[4].bias)
attempt(lambda: net[4].forward(torch.ones(2)))
attempt(lambda: (net[4].weight.size(), net[4].weight.dtype))
attempt(lambda: copy.deepcopy(net))
twin = copy.deepcopy(net[4])
net(torch.ones(2, 6, 5, 5).double()).sum().backward()
optimizer.step()
print(net, type(net[4]), type(net[4].weight), [p.grad.shape for p in net.parameters()], net[1].running_var.shape)
print(twin.load_state_dict(net[4].state_dict()), twin)
print(twin(torch.ones(2, 32).double()).shape, twin)
net(torch.ones(2, 6, 7, 7).double())
