import torch

x = torch.tensor([1.0, 2.0], requires_grad=True)
y = x.pow(2)
y.grad_fn._raw_saved_self.register_hooks(lambda t: t.tolist(), lambda l: torch.tensor(l) * 2)
y.sum().backward()
print(x.grad)
