import torch

a = torch.arange(6.).view(2, 3).t()
o = torch.empty(0)
torch.stack([a, a], dim=1, out=o)
p = torch.empty(0)
torch.cat([a, a], out=p)
q = torch.empty(0)
c = torch.zeros(2, 3, 4, 5).permute(0, 3, 1, 2)
torch.cat([c, c], out=q)
s = torch.empty(0)
torch.stack([c, c], out=s)
u = torch.empty(0)
torch.stack([c[0], c[1]], out=u)
