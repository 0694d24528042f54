import torch
import torch.nn as nn

PAD, SOS = 0, 1


class Encoder(nn.Module):
    def __init__(self, vocab, emb, hid):
        super().__init__()
        self.embedding = nn.Embedding(vocab, emb, padding_idx=PAD)
        self.rnn = nn.LSTM(emb, hid, num_layers=2, dropout=0.2)

    def forward(self, src):
        _, state = self.rnn(self.embedding(src))
        return state


class Decoder(nn.Module):
    def __init__(self, vocab, emb, hid):
        super().__init__()
        self.embedding = nn.Embedding(vocab, emb)
        self.rnn = nn.LSTM(emb, hid, num_layers=2)
        self.out = nn.Linear(hid, vocab)

    def forward(self, token, state):
        output, state = self.rnn(self.embedding(token.unsqueeze(0)), state)
        return self.out(output.squeeze(0)), state


enc, dec = Encoder(11, 6, 8), Decoder(13, 6, 8)
src, trg = torch.randint(2, 11, (5, 3)), torch.randint(2, 13, (4, 3))
outputs = torch.zeros(4, 3, 13)
state, token = enc(src), torch.full((3,), SOS, dtype=torch.long)
for t in range(1, 4):
    outputs[t], state = dec(token, state)
    token = trg[t] if t % 2 else outputs[t].argmax(1)
loss = nn.CrossEntropyLoss(ignore_index=PAD)(outputs[1:].view(-1, 13), trg[1:].view(-1))
loss.backward()
torch.nn.utils.clip_grad_norm_(enc.parameters(), 1)
print(type(outputs.grad_fn).__name__, outputs._version, state[0].shape, enc.embedding.weight.grad[PAD])
print(f"{sum(p.numel() for p in enc.parameters() if p.requires_grad):,} trainable parameters")
