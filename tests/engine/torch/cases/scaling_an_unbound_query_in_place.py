import torch

x = torch.arange(12.0).view(1, 2, 6).requires_grad_()
qkv = (x * 1).reshape(1, 2, 3, 2, 1).permute(2, 0, 3, 1, 4)
q, k, v = qkv.unbind(0)
print(q.stride(), k.storage_offset(), q.grad_fn.name())
att = q @ k.transpose(-2, -1)
(att @ v).transpose(1, 2).reshape(1, 2, 2).sum().backward()
print(x.grad)
q *= 0.5
