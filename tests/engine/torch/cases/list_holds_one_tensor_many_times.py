import torch

rows = [torch.zeros(2)] * 3
rows[0] += 1
print(rows)
s = torch.stack(rows)
rows[1][0] = 5
print(s)
state = torch.zeros(2)
hist = []
for _ in range(3):
    state += 1
    hist.append(state)
print(hist, torch.stack(hist), torch.tensor([h.sum() for h in hist]))
