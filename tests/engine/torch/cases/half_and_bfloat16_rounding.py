import torch

a = torch.tensor([1000.0, 0.1, 65504.0]).half()
print(
    a + 0.3,
    a * 2,
    a.sum(),
    a.float(),
    a + torch.tensor(1.0, dtype=torch.double),
    (a + torch.ones(3)).dtype,
    a.bfloat16(),
    (a + a.bfloat16()).dtype,
)
b = torch.tensor(256.0, dtype=torch.bfloat16)
print(b + 1, torch.arange(254, 262, dtype=torch.bfloat16), b.view(torch.int16), torch.tensor(1e-8).half(), a.tolist())
w = torch.ones(2, dtype=torch.half, requires_grad=True)
(w.float() * 1e5).sum().backward()
print(w.grad)
b.numpy()
