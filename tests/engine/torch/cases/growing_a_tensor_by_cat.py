import torch

w = torch.ones(2, requires_grad=True)
acc = torch.empty(0)
acc2 = torch.tensor([])
for k in range(2):
    acc = torch.cat((acc, (w * k).unsqueeze(0)))
    acc2 = torch.cat([acc2, torch.tensor([k])])
print(acc, acc2, [n and n.name() for n, _ in acc.grad_fn.next_functions])
acc.sum().backward()
print(w.grad)
