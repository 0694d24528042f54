import torch, torch.nn as nn, torch.nn.functional as F, weakref
def net(c):
    return nn.Sequential(nn.Conv2d(3, c, 3, padding="same", bias=False), nn.GroupNorm(2, c), nn.Hardswish(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(c, 3))
teacher, student, feats = net(8).eval(), net(4), {}
handles = [m[2].register_forward_hook(lambda _, i, o, k=k: feats.__setitem__(k, o)) for k, m in (("t", teacher), ("s", student))]
x = torch.randn(2, 3, 5, 5)
lam, perm = 0.7, torch.randperm(2)
x = lam * x + (1 - lam) * x[perm]
with torch.no_grad():
    t = teacher(x)
s = student(x)
attention = lambda f: F.normalize(f.pow(2).mean(1).flatten(1))
loss = F.kl_div(F.log_softmax(s / 4, 1), F.softmax(t / 4, 1), reduction="batchmean") * 16
loss = loss + (attention(feats["s"]) - attention(feats["t"])).pow(2).mean() + F.cross_entropy(s, torch.tensor([0, 2]), label_smoothing=0.1)
kept = weakref.ref(feats["s"])
feats.clear()
print(kept() is None)
loss.backward()
print(kept() is None, [n for n, p in student.named_parameters() if p.grad is not None])
for h in handles:
    h.remove()
