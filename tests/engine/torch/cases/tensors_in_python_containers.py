import torch

a = torch.tensor([3, 1, 2])
print(
    sorted(a),
    max(a),
    [v.item() for v in a],
    a.tolist().index(1),
    {v: 1 for v in a}.get(a[0]),
    len(set(a)),
    len(set(torch.tensor([1, 1]))),
    a[0] == 3,
    bool(a[0] == 3),
    list(a) == [3, 1, 2],
    a[0] in [3],
    sum(a),
    any(a),
    all(a > 1),
)
if a == a:
    pass
