import torch

ws = [torch.ones(2, 2, requires_grad=True), torch.zeros(3, requires_grad=True)]
flat = torch.cat([w.data.view(-1) for w in ws])
o = 0
for w in ws:
    w.data = flat[o : o + w.numel()].view_as(w)
    o += w.numel()
flat += 1
print(ws, ws[1].storage_offset(), ws[1]._base, ws[1]._version)
(ws[0].sum() * ws[1].sum()).backward()
print(ws[1].grad.storage_offset(), ws[1].grad)
fg = torch.zeros(7)
ws[0].grad = fg[:4].view(2, 2)
ws[0].sum().backward()
print(fg)
