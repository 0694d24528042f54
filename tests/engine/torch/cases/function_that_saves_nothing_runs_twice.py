import torch


class F1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, g):
        return g * 2


a = torch.ones(2, requires_grad=True)
y = F1.apply(a).sum()
y.backward()
y.backward()
print(a.grad)
print(torch.autograd.gradcheck(F1.apply, (a.double(),)))
y.grad_fn.next_functions[0][0].saved_tensors
