import torch

x = torch.arange(6).view(2, 3)
xt = x.transpose(0, 1)
print(xt.is_contiguous())
back = xt.transpose(0, 1)
column = x[:1].transpose(0, 1)
print(column.is_contiguous())
