import torch
import torch.nn as nn

for dim in (0, 1, 2, None):
    conv = nn.Conv1d(2, 3, 2, bias=False)
    conv.weight.data = torch.arange(1.0, 13).view(3, 2, 2)
    nn.utils.weight_norm(conv, dim=dim)
    conv(torch.arange(6.0).view(2, 3)).sum().backward()
    print(conv.weight.grad_fn.name(), conv.weight_g, conv.weight_g.grad, conv.weight_v.grad, conv.weight_g.grad.stride())
    print(nn.utils.remove_weight_norm(conv).state_dict())
critic = nn.Linear(2, 2, bias=False)
critic.weight.data = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
nn.utils.spectral_norm(critic)
critic.weight_u.copy_(torch.tensor([1.0, 0.0]))
(critic(torch.ones(2)) + critic(torch.ones(2))).sum().backward()
print(critic.weight, critic.weight_orig.grad, critic.state_dict(), critic.weight_u._version)
print(nn.utils.remove_spectral_norm(critic).weight)
