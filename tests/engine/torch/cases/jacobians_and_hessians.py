import torch
from torch.autograd.functional import jacobian, hessian, vjp, jvp, hvp

x = torch.tensor([1.0, 2])
y = torch.tensor([3.0, 4])
print(
    jacobian(lambda a: a**2, x),
    jacobian(lambda a, b: a * b, (x, y)),
    hessian(lambda a: (a**3).sum(), x),
    hessian(lambda a, b: (a * a * b).sum(), (x, y)),
)
print(
    vjp(torch.exp, x, y),
    jvp(torch.exp, x, y),
    hvp(lambda a: (a**3).sum(), x, y),
    jacobian(lambda a: a**2, x, create_graph=True),
)
