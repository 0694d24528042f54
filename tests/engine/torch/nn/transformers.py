"""Two ways to write the same kind of model, as programs of any size."""

_START = """\
import math
import torch
import torch.nn as nn
import torch.nn.functional as F

LAYERS, WIDTH, HEADS, BATCH, LENGTH, VOCABULARY = {}, {}, {}, {}, {}, {}
"""

HAND_WRITTEN = """

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
        self.dropout = nn.Dropout(0.1)
        self.register_buffer("mask", torch.tril(torch.ones(LENGTH, LENGTH)))

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).split(WIDTH, dim=2)
        q = q.view(BATCH, LENGTH, HEADS, -1).transpose(1, 2)
        k = k.view(BATCH, LENGTH, HEADS, -1).transpose(1, 2)
        v = v.view(BATCH, LENGTH, HEADS, -1).transpose(1, 2)
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.mask == 0, float("-inf"))
        mixed = self.dropout(F.softmax(scores, dim=-1)) @ v
        x = x + self.out(mixed.transpose(1, 2).contiguous().view(x.shape))
        return x + self.dropout(self.mlp(self.norm2(x)))


body = nn.Sequential(*[Block() for _ in range(LAYERS)])
"""

BUILT_IN = """
layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, activation="gelu", batch_first=True)
body = nn.TransformerEncoder(layer, LAYERS)
"""

_END = """\
model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), body, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))
tokens = torch.randint(VOCABULARY, (BATCH, LENGTH))
loss = F.cross_entropy(model(tokens).view(-1, VOCABULARY), tokens.view(-1))
loss.backward()
"""


def program(body, layers=12, width=768, heads=12, batch=8, length=1024, vocabulary=50257):
    """One forward and backward pass, by default at the size of GPT-2."""
    return _START.format(layers, width, heads, batch, length, vocabulary) + body + _END
