import torch
import torch.nn as nn

m = nn.DataParallel(nn.Linear(2, 3))
print(list(m.state_dict()), m(torch.ones(4, 2)).shape, m)
nn.Linear(2, 3).load_state_dict(m.state_dict())
