import torch

w = torch.tensor([0.3, 1.7], requires_grad=True)
y = w.clone()
y.data = y.data.round()
print(y)
(y * y).sum().backward()
print(w.grad)
z = w * 1
with torch.no_grad():
    z.round_()
print(z)
z.sum().backward()
print(
    w.grad,
    torch.tensor(z).requires_grad,
    torch.Tensor([z[0]]),
    z.new_tensor([1]),
    torch.as_tensor(z) is z,
    z.type(torch.LongTensor),
    z.to(torch.double).grad_fn.name(),
    z.cpu() is z,
    z.argmax().requires_grad,
)
