import torch, torch.nn as nn
class Recommender(nn.Module):
    def __init__(self, sizes, d=4):
        super().__init__()
        self.bags = nn.ModuleDict({k: nn.EmbeddingBag(n, d, mode="mean") for k, n in sizes.items()})
        self.bottom = nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, d), nn.PReLU())
        self.top = nn.Linear(d + 3, 1)
    def forward(self, dense, sparse):
        x = self.bottom(dense)
        t = torch.stack([x] + [self.bags[k](*v) for k, v in sparse.items()], dim=1)
        z = torch.bmm(t, t.mT)
        i, j = torch.triu_indices(3, 3, offset=1)
        crosses = z[:, i, j]
        print(crosses.stride(), i.storage_offset(), j.storage_offset())
        return self.top(torch.concat([x, crosses], axis=1)).squeeze(-1)
model = Recommender({"user": 5, "item": 7})
sparse = {"user": (torch.tensor([0, 1, 1, 4]), torch.tensor([0, 1, 3])), "item": (torch.tensor([[1, 2], [3, 3], [6, 0]]),)}
opt = torch.optim.Adagrad(model.parameters(), lr=0.1)
loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(2.))(model(torch.rand(3, 2), sparse), torch.tensor([1., 0., 1.]))
loss.backward()
opt.step()
print(model.bags["user"].weight.grad.ne(0).any(1), list(opt.state[model.top.bias]), model.bottom[0].num_batches_tracked)
