import io, torch
from torch import nn
layer = nn.Linear(8, 2, bias=False)
layer.weight.data = (torch.arange(16.).view(2, 8) * 2.3).sin()
w = layer.weight.detach()
threshold = w.abs().flatten().kthvalue(4).values
w.mul_(w.abs().gt(threshold))
groups = w.view(-1, 4)
scale = groups.abs().amax(dim=1, keepdim=True) / 7
q = (groups / scale).round_().add_(8).to(torch.uint8)
packed = q[:, ::2] << 4 | q[:, 1::2]
buffer = io.BytesIO()
torch.save({"packed": packed, "scale": scale.half()}, buffer)
buffer.seek(0)
state = torch.load(buffer, map_location="cpu", weights_only=True)
nibbles = torch.stack([state["packed"] >> 4, state["packed"] & 0xF], dim=-1).flatten(1)
restored = ((nibbles.to(torch.int8) - 8) * state["scale"]).reshape_as(w)
print(packed, packed.view(torch.int16).shape, restored.dtype, packed.nelement() * packed.element_size())
print(f"{(restored - w).abs().max():.3f}", torch.testing.assert_close(restored.float(), w, atol=0.1, rtol=0))
