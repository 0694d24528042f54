import torch

torch.manual_seed(0)
a = torch.randn(3)
torch.manual_seed(0)
b = torch.randn(3)
print(torch.equal(a, b), torch.equal(a, torch.randn(3)), torch.initial_seed())
g = torch.Generator().manual_seed(1)
print(torch.rand(2, generator=g).shape, sorted(torch.randperm(4).tolist()), type(torch.manual_seed(1)))
st = torch.get_rng_state()
c = torch.rand(2)
torch.set_rng_state(st)
print(torch.equal(c, torch.rand(2)))
del st
print(
    torch.multinomial(torch.tensor([0.0, 1, 0]), 1),
    torch.multinomial(torch.tensor([[0.0, 1], [1, 0]]), 2, True),
    torch.cuda.is_available(),
    torch.backends.mps.is_available(),
    torch.cuda.memory_allocated(),
)
