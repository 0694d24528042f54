import torch
import torch.nn.functional as F

x = torch.tensor([-1., 2.], requires_grad=True)
for f in (F.leaky_relu_, F.elu_, F.hardtanh_, F.selu_, F.celu_):
    print(f(x * 1))
print(F.leaky_relu_(x * 1, .5), F.threshold_(x * 1, 0, 5), F.hardtanh_(x * 1, 0, 1))
