import torch
import torch.nn as nn
import torch.nn.functional as F
cell, attend = nn.GRUCell(3 + 4, 4), nn.Linear(8, 1)
keys, hidden = torch.randn(2, 5, 4), torch.zeros(2, 4)
outputs = []
for x_t in F.one_hot(torch.tensor([[0, 1, 2], [2, 1, 0]]), 3).float().unbind(dim=1):
    energy = attend(torch.cat((hidden.unsqueeze(1).repeat(1, 5, 1), keys), dim=2)).squeeze(2)
    context = torch.bmm(energy.softmax(1).unsqueeze(1), keys).squeeze(1)
    hidden = cell(torch.cat([x_t, context], -1), hidden)
    outputs += [hidden]
torch.stack(outputs, 1).sum().backward()
lstm = nn.LSTM(3, 2)
for name, p in lstm.named_parameters():
    nn.init.orthogonal_(p) if "weight" in name else p.data[2:4].fill_(1)
lstm.flatten_parameters()
print(cell, hidden._version, lstm.bias_hh_l0[2:4], lstm._flat_weights_names, lstm._all_weights)
