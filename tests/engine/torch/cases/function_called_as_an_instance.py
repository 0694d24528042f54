import torch


class F1(torch.autograd.Function):
    def forward(self, x):
        return x * x

    def backward(self, g):
        return g


a = torch.ones(2, requires_grad=True)
print(F1.apply(a), F1().apply(a))
F1()(a)
