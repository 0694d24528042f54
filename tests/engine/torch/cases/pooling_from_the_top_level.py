import torch

x = torch.arange(16.).view(1, 1, 4, 4).requires_grad_()
print(torch.max_pool2d(x, 2), torch.max_pool1d(x[0], 2), torch.avg_pool1d(x[0], 2))
