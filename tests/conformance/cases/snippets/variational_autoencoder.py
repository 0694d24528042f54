import torch
import torch.nn as nn
import torch.nn.functional as F


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(16, 8), nn.LeakyReLU(0.2), nn.Linear(8, 4))
        self.decoder = nn.Sequential(nn.Linear(2, 16), nn.Sigmoid(), nn.Unflatten(1, (1, 4, 4)))

    def forward(self, x):
        mu, logvar = self.encoder(x.view(-1, 16)).chunk(2, dim=1)
        std = torch.exp(0.5 * logvar)
        return self.decoder(mu + torch.randn_like(std) * std), mu, logvar


vae, x = VAE(), torch.rand(5, 1, 4, 4)
optimizer = torch.optim.Adam(vae.parameters(), lr=1e-3)
recon, mu, logvar = vae(x)
kld = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())
loss = F.binary_cross_entropy(recon, x, reduction="sum") + kld
loss.backward()
optimizer.step()
print(vae, mu.stride(), logvar.storage_offset(), bool(kld >= 0), len(optimizer.state))
