import torch
import torch.nn as nn
import torch.nn.functional as F

x = torch.arange(25.).view(1, 1, 5, 5).requires_grad_()
y, i = F.max_pool2d(x, 2, return_indices=True)
u = nn.MaxUnpool2d(2)
z = u(y, i, output_size=x.size())
(z * z).sum().backward()
print(u, z, x.grad, F.max_unpool2d(y, i, 2, 3).shape)
a, j = F.max_pool1d(x[0], 2, return_indices=True)
print(nn.MaxUnpool1d(2), nn.MaxUnpool1d(2)(a, j))
c = x[..., :4, :4].expand(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
w = F.max_unpool2d(*F.max_pool2d(c, 2, return_indices=True), 2)
for mistake in (lambda: u(y, i, (9, 9)), lambda: u(y[..., :1, :1], i[..., :1, :1] + 20), lambda: u(y, i[..., :1]), lambda: u(y, i.float())):
    try:
        mistake()
    except Exception as error:
        print(type(error).__name__, str(error).split()[:5])
