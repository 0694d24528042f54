import torch
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch.utils.data import DataLoader, TensorDataset, random_split
class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.enc = nn.Sequential(nn.Conv2d(1, 4, 3, 2, 1), nn.LeakyReLU(0.2), nn.Flatten(), nn.LazyLinear(6))
        self.dec = nn.Sequential(nn.Linear(3, 16), nn.Unflatten(1, (4, 2, 2)), nn.ConvTranspose2d(4, 1, 3, 2, 1, output_padding=1), nn.Sigmoid())
    def forward(self, x):
        mu, logvar = self.enc(x).chunk(2, 1)
        q = Normal(mu, (0.5 * logvar).exp())
        return self.dec(q.rsample()), q
train, val = random_split(TensorDataset(torch.rand(10, 1, 4, 4)), [0.8, 0.2], generator=torch.Generator().manual_seed(0))
model = VAE()
model(val[0][0][None])
opt = torch.optim.AdamW(model.parameters(), 1e-3, amsgrad=True)
sched = torch.optim.lr_scheduler.OneCycleLR(opt, 0.01, total_steps=10)
for (x,) in DataLoader(train, batch_size=4, shuffle=True, drop_last=True):
    recon, q = model(x)
    loss = nn.functional.binary_cross_entropy(recon, x, reduction="sum") + kl_divergence(q, Normal(0., 1.)).sum()
    loss.backward(); opt.step(); opt.zero_grad(); sched.step()
    print(recon.stride(), q.loc.stride(), f"{sched.get_last_lr()[0]:.5f}")
print(sum(p.numel() for p in model.parameters()), model.enc)
