import numpy as np
import torch
import torch.nn.functional as F

img = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
t = torch.from_numpy(img).permute(2, 0, 1)
f = t.float().div(255)
b = f[None]
print(
    f.stride(),
    b.stride(),
    b.is_contiguous(memory_format=torch.channels_last),
    b.flip(1).stride(),
    b[:, [2, 1, 0]].stride(),
    torch.stack([f, f]).stride(),
    F.pad(b, (1, 1)).stride(),
)
back = (f * 255).byte().permute(1, 2, 0).numpy()
print(back.flags.c_contiguous, t.numpy().strides, t + 250, t - 5, t * 0.5, t.sum(), t / 2)
torch.from_numpy(img[..., ::-1])
