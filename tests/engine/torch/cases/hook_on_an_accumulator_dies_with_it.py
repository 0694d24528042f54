import torch

a = torch.ones(1, requires_grad=True)
acc = a.expand_as(a).grad_fn.next_functions[0][0]
acc.register_hook(lambda i, o: print("acc", i, o, a.grad))
(a * 3).sum().backward()
del acc
(a * 3).sum().backward()
