import torch
import torch.nn as nn

net = nn.Linear(2, 1)
scaler, optimizer = torch.amp.GradScaler(), torch.optim.SGD(net.parameters(), 0.1)
with torch.autocast("cuda", dtype=torch.float16), torch.cuda.amp.autocast():
    result = net(torch.ones(2))
print(result.dtype, scaler.scale(result) is result, scaler.get_scale(), scaler.is_enabled())
