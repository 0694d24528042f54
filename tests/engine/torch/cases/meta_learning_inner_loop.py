import torch, torch.nn as nn, torch.nn.functional as F
from collections import OrderedDict
from torch.func import functional_call
model = nn.Sequential(nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1))
nn.utils.vector_to_parameters(torch.arange(13.).sin(), model.parameters())
x = torch.linspace(-1, 1, 5).unsqueeze(1)
outer = 0.
for amp in (0.5, 2.0):
    fast = OrderedDict(model.named_parameters())
    for _ in range(2):
        loss = F.mse_loss(functional_call(model, fast, (x,)), amp * x.sin())
        grads = torch.autograd.grad(loss, fast.values(), create_graph=True)
        fast = OrderedDict((n, p - 0.1 * g) for (n, p), g in zip(fast.items(), grads))
    outer += F.l1_loss(functional_call(model, fast, (x + 0.1,)), amp * (x + 0.1).sin())
outer.backward()
print(outer, model[2].weight.grad, model[2].weight.storage_offset(), sep="\n")
