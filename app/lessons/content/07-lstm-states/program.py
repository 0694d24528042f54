import torch

layers, batch, hidden = 2, 3, 4
half = hidden // 2
samples = torch.arange(batch).view(batch, 1)
state = samples.repeat(layers * 2, 1, half)
del samples

mixed = state.view(layers, batch, hidden)
print(mixed[0, 0].tolist())
del mixed

h = state.view(layers, 2, batch, half)
h = h.transpose(1, 2)
h = h.contiguous()
merged = h.view(layers, batch, hidden)
print(merged[0].tolist())
