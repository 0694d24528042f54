import math
import torch
import torch.nn as nn


class PositionalEncoding(nn.Module):
    def __init__(self, d_model: int, dropout: float = 0.1, max_len: int = 50):
        super().__init__()
        self.dropout = nn.Dropout(p=dropout)
        position = torch.arange(max_len).unsqueeze(1)
        div_term = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
        pe = torch.zeros(max_len, 1, d_model)
        pe[:, 0, 0::2] = torch.sin(position * div_term)
        pe[:, 0, 1::2] = torch.cos(position * div_term)
        self.register_buffer("pe", pe)

    def forward(self, x):
        return self.dropout(x + self.pe[: x.size(0)])


embed, positions = nn.Embedding(20, 8), PositionalEncoding(8)
model = nn.Transformer(d_model=8, nhead=2, num_encoder_layers=2, num_decoder_layers=1, dim_feedforward=16)
src, tgt = torch.tensor([[3, 4], [5, 6], [7, 0]]), torch.randint(1, 20, (4, 2))
tgt_mask = model.generate_square_subsequent_mask(len(tgt))
out = model(positions(embed(src) * math.sqrt(8)), positions(embed(tgt)), tgt_mask=tgt_mask, src_key_padding_mask=(src == 0).T)
print(positions.pe[1], tgt_mask, out.shape, len(model.state_dict()), sep="\n")
model(embed(src), embed(tgt), src_key_padding_mask=src == 0)
