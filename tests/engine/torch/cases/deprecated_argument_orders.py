import torch

x = torch.arange(4.0).view(2, 2)
distances = torch.ones(2, 2)
distances.addmm_(1, -2, x, x.t())
print(distances, x.add(2, x), torch.add(x, 2, x), x.sub(2, x), x.addcdiv(-1, x, x + 1), torch.addmm(2, x, 3, x, x), x.addmm(2, x, x))
x.add(x, 2)
