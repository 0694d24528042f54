import weakref
import torch
import torch.nn as nn
import torch.nn.functional as F

kept = []
for action in ("a @ b.t().t()", "a.view(7)", "a + torch.ones(5)", "torch.cat([a, torch.ones(1)])", "a[9]", "a.sum(dim='x')", "a.backward()", "nn.Linear(5, 1)(a)", "a.item()", "F.softmax(a, 5)", "F.mse_loss(a, torch.ones(7))", "F.linear(a, torch.ones(7, 7))"):
    a, b = torch.ones(2, 3), torch.ones(2, 3)
    watch = weakref.ref(a)
    try:
        eval(action)
    except Exception as error:
        kept.append(error)
    del a
    print(action, watch() is None)
