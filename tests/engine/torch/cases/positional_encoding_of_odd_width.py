import torch

pe = torch.zeros(4, 6)
p = torch.arange(4).unsqueeze(1)
dv = torch.exp(torch.arange(0, 6, 2) * -0.5)
pe[:, 0::2] = torch.sin(p * dv)
pe[:, 1::2] = torch.cos(p * dv)
pe = pe.unsqueeze(0).transpose(0, 1)
print(pe, pe.stride(), pe.is_contiguous())
odd = torch.zeros(4, 5)
odd[:, 1::2] = torch.cos(p * dv)
