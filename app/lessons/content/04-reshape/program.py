import torch

x = torch.arange(8).view(4, 2)
a = x.reshape(8)
xt = x.t()
b = xt.reshape(8)
split = xt.view(2, 2, 2)
a[0] = 50
b[1] = 99
print(x.tolist())
