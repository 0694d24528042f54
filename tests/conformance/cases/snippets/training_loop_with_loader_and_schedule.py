import torch
import torch.nn as nn
from torch.utils.data import DataLoader, TensorDataset

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
X = torch.linspace(-1, 1, 24).reshape(12, 2)
y = (X.sum(dim=1) > 0).long()
loader = DataLoader(TensorDataset(X, y), batch_size=5)

model = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 2)).to(device)
for i, p in enumerate(model.parameters()):
    p.data = torch.sin(torch.arange(p.numel()) + i).view_as(p)
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-2, weight_decay=0.01)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=3)
criterion = nn.CrossEntropyLoss(label_smoothing=0.1)

for epoch in range(3):
    model.train()
    running, correct = 0.0, 0
    for xb, yb in loader:
        xb, yb = xb.to(device), yb.to(device)
        optimizer.zero_grad()
        logits = model(xb)
        loss = criterion(logits, yb)
        loss.backward()
        optimizer.step()
        running += loss.item() * xb.size(0)
        _, predicted = torch.max(logits.data, 1)
        correct += predicted.eq(yb).sum().item()
    scheduler.step()
    print(f"epoch {epoch + 1}: loss {running / len(loader.dataset):.3f} acc {correct / 12:.0%} lr {scheduler.get_last_lr()[0]:.4f}")
