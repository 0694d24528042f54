import torch

x = torch.arange(9.0).view(3, 3)
x[:, 1:] = x[:, :-1]
print(x)
x = torch.arange(9.0).view(3, 3)
x[:, 1:] += x[:, :-1]
print(x)
x = torch.arange(8.0)
x[2::2] = x[:-2:2]
print(x)
x = torch.arange(6.0)
x.unfold(0, 3, 1).add_(1)
print(x)
x = torch.arange(6.0)
x.unfold(0, 2, 1).mul_(2)
print(x)
x = torch.arange(1.0, 7).view(2, 3)
x -= x[0]
print(x)
