import torch

w = torch.ones(2, requires_grad=True)


@torch.no_grad()
def f():
    return w * 2


@torch.no_grad
def g():
    return w * 2


@torch.inference_mode()
def h():
    return w * 2


@torch.no_grad()
def gen():
    yield w * 2
    yield w * 3


print(f(), g(), h())
for t in gen():
    print(t, torch.is_grad_enabled())
torch.no_grad()
print(w * 2)
torch.set_grad_enabled(False)
print(w * 2)
with torch.set_grad_enabled(True):
    print(w * 2)
print(w * 2)
torch.set_grad_enabled(True)
with torch.no_grad():
    print(
        w.view(2),
        w.clone(),
        w.contiguous() is w,
        w.to(torch.double),
        torch.ones(1, requires_grad=True),
        w[0].is_leaf,
        w.T,
        w.expand(2, 2)._base is w,
    )
with torch.no_grad:
    pass
