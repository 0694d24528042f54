import torch

a = torch.ones(2, requires_grad=True)
b = torch.ones(2, requires_grad=True)
c = torch.ones(2, requires_grad=True)
d = torch.ones(2, requires_grad=True)
for n, t in zip("abcd", (a, b, c, d)):
    t.register_hook(lambda g, n=n: print(n))
    t.register_post_accumulate_grad_hook(lambda p, n=n: print("post", n, p.grad))
y = torch.cat([a, b, c, d])
y.retain_grad()
y.register_hook(lambda g: g * 2)
y.grad_fn.register_prehook(lambda g: print("pre", g))
y.grad_fn.register_hook(lambda i, o: print("post", i, o))
y.sum().backward()
print(y.grad)
(a * b + c * d).sum().backward()
torch.autograd.grad((a * b).sum(), [a])
torch.stack([a, b, c]).sum().backward(inputs=[b, c])
