import torch

w = torch.zeros(1000, requires_grad=True)
shifted = w + 1
h = shifted.exp()
loss = h.mean()
del shifted, h
loss.backward()

with torch.no_grad():
    score = w.exp().mean()
plain = w.detach()
del loss, score, plain

total = 0
for batch in range(3):
    loss = w.exp().mean()
    total += loss
print(total.item())
