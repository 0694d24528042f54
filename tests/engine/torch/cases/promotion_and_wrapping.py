import torch

i = torch.tensor([1, 2])
u = torch.tensor([200], dtype=torch.uint8)
print(
    i / 2,
    i * 1.5,
    i + True,
    u + 100,
    u + i,
    u * torch.tensor(2),
    u - 201,
    u + torch.tensor([-1], dtype=torch.int8),
    i**0.5,
    i.float() + i.double()[0],
    u > -1,
    u == 456,
    torch.tensor([True]) + True,
    i // 0.5,
    torch.tensor(2**24 + 1).float(),
)
i += 0.5
