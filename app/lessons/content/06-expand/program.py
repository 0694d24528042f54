import torch

row = torch.tensor([1, 2, 3])
wide = row.expand(4, 3)
tiled = row.repeat(4, 1)
wide[0, 0] = 9
print(wide[:, 0].tolist())
print(tiled[:, 0].tolist())
flat = wide.reshape(12)
