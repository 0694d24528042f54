import torch
import torch.nn as nn
import torch.nn.functional as F


class PatchEmbed(nn.Module):
    def __init__(self, img_size=16, patch=4, dim=12):
        super().__init__()
        self.proj = nn.Conv2d(3, dim, kernel_size=patch, stride=patch)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, dim))
        self.pos_embed = nn.Parameter(torch.zeros(1, (img_size // patch) ** 2 + 1, dim))
        nn.init.trunc_normal_(self.pos_embed, std=0.02)

    def forward(self, x):
        x = self.proj(x).flatten(2).transpose(1, 2)
        print(x.shape, x.stride(), x.is_contiguous())
        return torch.cat((self.cls_token.expand(x.shape[0], -1, -1), x), dim=1) + self.pos_embed


img = torch.rand(2, 3, 16, 16)
embed = PatchEmbed()
tokens = embed(img)
patches = img.unfold(2, 4, 4).unfold(3, 4, 4).permute(0, 2, 3, 1, 4, 5).reshape(2, 16, -1)
columns = F.unfold(img, 4, stride=4).transpose(1, 2)
by_hand = F.linear(patches, embed.proj.weight.view(12, -1), embed.proj.bias)
print(torch.equal(patches, columns), torch.allclose(by_hand + embed.pos_embed[:, 1:], tokens[:, 1:], atol=1e-5))
encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(12, 3, 24, activation="gelu", batch_first=True), 2)
cls = encoder(tokens)[:, 0]
print(cls.shape, cls.stride(), type(cls.grad_fn).__name__)
