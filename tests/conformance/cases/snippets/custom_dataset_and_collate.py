import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset, random_split
from torch.nn.utils.rnn import pad_sequence


class Sentences(Dataset):
    def __init__(self, n):
        self.rows = [list(range(1, i % 4 + 2)) for i in range(n)]

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        return {"ids": torch.LongTensor(self.rows[i]), "label": i % 2}


def collate(batch):
    return pad_sequence([b["ids"] for b in batch], batch_first=True), torch.tensor([b["label"] for b in batch])


train, val = random_split(Sentences(10), [8, 2], generator=torch.Generator().manual_seed(1))
embed, convs = nn.Embedding(5, 4), nn.ModuleList([nn.Conv1d(4, 2, k, padding=1) for k in (2, 3)])
for step, (ids, labels) in enumerate(DataLoader(Sentences(5), batch_size=3, collate_fn=collate, pin_memory=True)):
    maps = [F.relu(conv(embed(ids).permute(0, 2, 1))) for conv in convs]
    features = torch.cat([F.max_pool1d(m, m.shape[2]).squeeze(2) for m in maps], dim=1)
    print(step, ids, labels, features.shape)
print(len(train), next(iter(DataLoader(val, shuffle=True)))["label"].dtype)
