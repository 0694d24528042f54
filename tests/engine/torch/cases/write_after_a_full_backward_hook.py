import torch
import torch.nn as nn

m = nn.Linear(2, 1)
nn.init.ones_(m.weight); nn.init.zeros_(m.bias)
m.register_full_backward_hook(lambda mod, gi, go: print(gi, go))
x = torch.ones(1, 2, requires_grad=True)
y = m(x)
print(y)
y.sum().backward()
m(x).relu_()
