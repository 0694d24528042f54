import torch

angles = torch.outer(torch.arange(3.0), 1.0 / 100 ** (torch.arange(0, 4, 2) / 4))
turns = torch.polar(torch.ones_like(angles), angles)
q = torch.arange(24.0).view(1, 3, 2, 4).requires_grad_()
pairs = torch.view_as_complex(q.float().reshape(*q.shape[:-1], -1, 2))
out = torch.view_as_real(pairs * turns.view(1, 3, 1, 2)).flatten(3).type_as(q)
print(turns, pairs[0, 0], out[0, 1])
out.square().sum().backward()
print(q.grad[0, 2].round())
mirrored, parts = turns.conj(), turns.imag
torch.view_as_complex(q.transpose(1, 3)[..., :2, :].transpose(2, 3))
