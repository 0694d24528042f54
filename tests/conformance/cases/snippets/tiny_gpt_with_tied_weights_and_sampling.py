import math
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.norm = nn.RMSNorm(d)
        self.attn = nn.MultiheadAttention(d, 2, batch_first=True)
        self.w1, self.w2 = nn.Linear(d, 4 * d), nn.Linear(2 * d, d)

    def forward(self, x):
        h, T = self.norm(x), x.size(1)
        x = x + self.attn(h, h, h, attn_mask=torch.ones(T, T, dtype=torch.bool).triu(diagonal=1))[0]
        a, b = self.w1(x).chunk(2, dim=-1)
        return x + self.w2(F.silu(a) * b)


class GPT(nn.Module):
    def __init__(self, vocab=12, d=8):
        super().__init__()
        self.net = nn.ModuleDict(dict(wte=nn.Embedding(vocab, d), h=nn.ModuleList([Block(d) for _ in range(2)])))
        self.lm_head = nn.Linear(d, vocab, bias=False)
        self.net.wte.weight = self.lm_head.weight
        self.apply(lambda m: nn.init.normal_(m.weight, mean=0.0, std=0.02) if isinstance(m, nn.Linear) else None)

    def forward(self, idx):
        x = self.net.wte(idx)
        for block in self.net.h:
            x = checkpoint(block, x, use_reentrant=False) if self.training else block(x)
        return self.lm_head(x)

    @torch.no_grad()
    def generate(self, idx, n, top_k=3):
        for _ in range(n):
            logits = self(idx)[:, -1, :] / 0.8
            logits[logits < torch.topk(logits, top_k).values[:, [-1]]] = -float("Inf")
            idx = torch.cat((idx, torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)), dim=1)
        return idx


model, data = GPT(), torch.randint(12, (2, 6))
loss = F.cross_entropy(model(data[:, :-1]).transpose(1, 2), data[:, 1:])
loss.backward()
print(model, len(list(model.parameters())), len(model.state_dict()), abs(loss.item() - math.log(12)) < 0.5)
print(model.eval().generate(data[:, :2], 3).shape)
