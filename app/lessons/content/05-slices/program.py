import torch

x = torch.arange(12).view(3, 4)
middle = x[:, 1:3]
same = x.narrow(1, 1, 2)
middle[1, 0] = 99
print(same[1, 0], x[1, 1])
picked = x[:, [1, 2]]
del x, same
print(middle.untyped_storage().nbytes())
