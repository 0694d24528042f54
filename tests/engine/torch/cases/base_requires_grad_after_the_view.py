import torch

base = torch.zeros(4)
v = base[:2]
base.requires_grad_()
print(v, v.requires_grad, v.is_leaf)
y = v * 2
print(y, [node for node, _ in y.grad_fn.next_functions])
y.sum().backward()
print(base.grad, v.grad)
v.sum().backward()
v.backward(torch.ones(2))
