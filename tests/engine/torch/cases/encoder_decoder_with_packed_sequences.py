import torch, torch.nn as nn
from torch.nn.utils.rnn import pad_sequence, pack_padded_sequence, pad_packed_sequence
src = pad_sequence([torch.tensor(s) for s in ([3, 4], [5, 6, 7, 2], [8])], batch_first=True)
lengths = src.ne(0).sum(1)
emb = nn.Embedding(9, 4, padding_idx=0)
enc, cell = nn.GRU(4, 3, bidirectional=True, batch_first=True), nn.LSTMCell(4 + 6, 6)
score, out = nn.Bilinear(6, 6, 1), nn.Linear(6, 9)
packed, h = enc(pack_padded_sequence(emb(src), lengths.cpu(), batch_first=True, enforce_sorted=False))
memory, _ = pad_packed_sequence(packed, batch_first=True, total_length=4)
h = h.transpose(0, 1).contiguous().view(3, -1)
c = h.new_zeros(h.shape)
token, outputs = src.new_ones(3), torch.zeros(2, 3, 9)
for t in range(2):
    e = score(memory, h.unsqueeze(1).expand_as(memory)).squeeze(2).masked_fill(src == 0, -1e9)
    context = e.softmax(1).unsqueeze(1).bmm(memory)[:, 0]
    h, c = cell(torch.cat((emb(token), context), 1), (h, c))
    outputs[t] = out(h)
    token = outputs[t].argmax(1)
nn.NLLLoss(ignore_index=0)(outputs.log_softmax(2).permute(1, 2, 0), src[:, :2]).backward()
print(packed.batch_sizes, packed.sorted_indices, memory.stride(), outputs.grad_fn.name(), emb.weight.grad[0])
