import torch

x = torch.tensor([[1.0, 2], [3, 4]], requires_grad=True)
for f in (
    lambda: x[0],
    lambda: x[:, 1:],
    lambda: x[[0, 0]],
    lambda: x.t(),
    lambda: x.view(4),
    lambda: x.diagonal(),
    lambda: x.unfold(0, 1, 1),
    lambda: x.repeat(2, 1),
    lambda: x.expand(2, 2, 2),
    lambda: torch.cat([x, x]),
    lambda: torch.stack([x, x]),
    lambda: x.unbind()[0],
    lambda: x.split(1)[0],
    lambda: x.flip(0),
    lambda: x.double(),
    lambda: x.gather(0, torch.tensor([[0, 1]])),
    lambda: x.index_select(0, torch.tensor([0])),
    lambda: x.as_strided((2,), (1,)),
    lambda: x[x > 1],
):
    print(torch.autograd.grad((f() ** 2).sum(), x, create_graph=True))
(x**2).sum().backward(create_graph=True)
print(x.grad)
(x**2).sum().backward(create_graph=True)
print(x.grad)
x.sum().backward()
print(x.grad)
x.grad.zero_()
print(x.grad)
