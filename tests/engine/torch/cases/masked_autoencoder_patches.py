import torch
imgs = torch.arange(2 * 3 * 4 * 4, dtype=torch.float32).reshape(2, 3, 4, 4)
p, h, w = 2, 2, 2
x = imgs.reshape(shape=(imgs.shape[0], 3, h, p, w, p))
x = torch.einsum('nchpwq->nhwpqc', x)
print(x.is_contiguous(), x.data_ptr() == imgs.data_ptr())
x = x.reshape(shape=(imgs.shape[0], h * w, p**2 * 3))
noise = torch.tensor([[0.7, 0.1, 0.9, 0.3], [0.2, 0.8, 0.4, 0.6]])
ids_shuffle = torch.argsort(noise, dim=1)
ids_restore = torch.argsort(ids_shuffle, dim=1)
kept = torch.gather(x, dim=1, index=ids_shuffle[:, :1].unsqueeze(-1).repeat(1, 1, 12))
mask = torch.ones([2, 4], device=x.device)
mask[:, :1] = 0
mask = torch.gather(mask, dim=1, index=ids_restore)
token = torch.nn.Parameter(torch.zeros(1, 1, 12))
full = torch.cat([kept, token.repeat(2, 3, 1)], dim=1).gather(1, ids_restore.unsqueeze(-1).expand(-1, -1, 12))
target = (x - x.mean(dim=-1, keepdim=True)) / (x.var(dim=-1, keepdim=True) + 1.e-6)**.5
loss = (((full - target) ** 2).mean(dim=-1) * mask).sum() / mask.sum()
loss.backward()
print(mask, loss, token.grad[0, 0, :3], sep="\n")
