import torch
import torch.nn as nn
import random
from collections import deque, namedtuple
T = namedtuple("T", "s a r s2")
memory = deque([T(torch.randn(1, 4), torch.tensor([[i % 2]]), torch.tensor([1.0]), None if i == 3 else torch.randn(1, 4)) for i in range(4)], maxlen=10)
policy, target = nn.Linear(4, 2), nn.Linear(4, 2)
target.load_state_dict(policy.state_dict())
batch = T(*zip(*memory))
alive = torch.tensor(tuple(map(lambda s: s is not None, batch.s2)), dtype=torch.bool)
q = policy(torch.cat(batch.s)).gather(1, torch.cat(batch.a))
nxt = torch.zeros(4)
with torch.no_grad():
    nxt[alive] = target(torch.cat([s for s in batch.s2 if s is not None])).max(1).values
loss = nn.SmoothL1Loss()(q, (nxt * 0.99 + torch.cat(batch.r)).unsqueeze(1))
loss.backward()
torch.nn.utils.clip_grad_value_(policy.parameters(), 100)
sd = target.state_dict()
for k, v in policy.state_dict().items():
    sd[k] = v * 0.005 + sd[k] * 0.995
print(target.load_state_dict(sd), q.shape, policy.weight.grad._version, target.weight._version)
