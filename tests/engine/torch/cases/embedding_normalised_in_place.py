import torch

w = torch.tensor([[3.0, 4.0]], requires_grad=True)
e = w * 1
e /= e.norm(dim=-1, keepdim=True)
print(e)
e.sum().backward()
