import copy
from collections import deque, namedtuple
import numpy as np
import torch
from torch import nn, optim
Transition = namedtuple("Transition", "state action reward next_state done")
memory = deque(maxlen=6)
for i in range(8):
    memory.append(Transition(np.full(3, i / 8), i % 2, float(i), np.full(3, (i + 1) / 8), i == 7))
q = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
for k, p in enumerate(q.parameters()):
    p.data.copy_(torch.linspace(-0.3, 0.5 + k, p.numel()).view_as(p))
target = copy.deepcopy(q).requires_grad_(False)
opt = optim.RMSprop(q.parameters(), lr=1e-2, alpha=0.95, eps=0.01)
batch = Transition(*zip(*memory))
s, s2 = (torch.as_tensor(np.stack(v), dtype=torch.float32) for v in (batch.state, batch.next_state))
a, r, done = torch.LongTensor(batch.action), torch.FloatTensor(batch.reward), torch.BoolTensor(batch.done)
for _ in range(2):
    with torch.no_grad():
        y = r + 0.99 * target(s2).gather(1, q(s2).argmax(1, keepdim=True)).squeeze(1).masked_fill_(done, 0.0)
    loss = nn.SmoothL1Loss()(q(s).gather(1, a[:, None]), y[:, None])
    opt.zero_grad(set_to_none=True)
    loss.backward()
    nn.utils.clip_grad_value_(q.parameters(), 1)
    opt.step()
    for t, p in zip(target.parameters(), q.parameters()):
        t.data.mul_(0.9).add_(p.data, alpha=0.1)
    print(round(loss.item(), 3))
print(target[2].bias, q[0].weight._version)
