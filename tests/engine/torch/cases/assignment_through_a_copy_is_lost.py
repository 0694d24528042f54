import torch

t = torch.arange(6.0).view(2, 3)
t[t > 1][0] = 99
t[[0]][0] = 5
t[0][t[0] > 0] = -1
t[:, [0, 2]] *= 2
t[t < 0] += 10
print(t, t._version)
t[[0, 1]].zero_()
t[0:1].zero_()
t[t > 4].mul_(0)
print(t)
idx = torch.tensor([0, 0, 1])
c = torch.zeros(2)
c[idx] += 1
print(c)
c.index_put_((idx,), torch.ones(3), accumulate=True)
print(c)
