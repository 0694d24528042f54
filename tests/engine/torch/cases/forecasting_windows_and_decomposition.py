import numpy as np, torch
from torch import nn
raw = np.stack([np.sin(np.arange(20) / 3), np.arange(20) / 10]).T
series = torch.from_numpy(raw)
windows = series.unfold(0, 8, 4).transpose(1, 2)
x, y = windows[:, :6].float(), windows[:, 6:].float()
mean = x.mean(1, keepdim=True).detach()
std = torch.sqrt(torch.var(x, dim=1, keepdim=True, unbiased=False) + 1e-5)
x = (x - mean) / std
padded = torch.cat([x[:, :1].repeat(1, 1, 1), x, x[:, -1:].repeat(1, 1, 1)], dim=1)
trend = nn.AvgPool1d(3, stride=1)(padded.permute(0, 2, 1)).permute(0, 2, 1)
head = nn.Linear(6, 2)
head.weight = nn.Parameter(torch.ones(2, 6) / 6)
nn.init.constant_(head.bias, 0.25)
pred = head((x - trend).permute(0, 2, 1)).permute(0, 2, 1) * std + mean
loss = nn.HuberLoss(delta=0.5)(pred, y)
loss.backward()
raw[0, 0] = 9
print(windows.stride(), x.stride(), pred.stride(), windows[0, 0], loss, sep="\n")
