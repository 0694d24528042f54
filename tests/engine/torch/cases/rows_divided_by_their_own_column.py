import torch

x = torch.arange(1.0, 7).view(2, 3)
x /= x[:, :1]
print(x)
x = torch.arange(1.0, 7).view(2, 3)
x -= x[:, 1].unsqueeze(1)
print(x)
x = torch.arange(1.0, 7).view(2, 3)
x[:, :2] = x[:, 1:]
print(x)
x = torch.arange(9.0).view(3, 3)
x[:2, :2] = x[:2, :2].t()
print(x)
x = torch.arange(1.0, 5)
x /= x[0].clone()
print(x)
x /= x[1]
print(x)
