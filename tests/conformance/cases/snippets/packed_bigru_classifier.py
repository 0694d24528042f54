import torch
import torch.nn as nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

sentences = [torch.tensor([4, 2]), torch.tensor([7, 1, 3, 5]), torch.tensor([6, 6, 2])]
lengths = torch.tensor([len(s) for s in sentences])
batch = pad_sequence(sentences, batch_first=True)
embedding, gru = nn.Embedding(8, 5, padding_idx=0), nn.GRU(5, 3, batch_first=True, bidirectional=True)

packed = pack_padded_sequence(embedding(batch), lengths.cpu(), batch_first=True, enforce_sorted=False)
output, hidden = gru(packed)
padded, lens = pad_packed_sequence(output, batch_first=True)
print(batch, packed.batch_sizes, packed.sorted_indices, lens, sep="\n")

last = padded.gather(1, (lengths - 1).view(-1, 1, 1).expand(-1, 1, 6)).squeeze(1)
mask = torch.arange(batch.size(1))[None, :] < lengths[:, None]
pooled = (padded * mask.unsqueeze(-1)).sum(1) / lengths.unsqueeze(1)
final = torch.cat((hidden[-2, :, :], hidden[-1, :, :]), dim=1)
print(torch.allclose(last[:, :3], hidden[0]), padded[0, 2:].abs().sum().item(), pooled.shape, final.shape)
