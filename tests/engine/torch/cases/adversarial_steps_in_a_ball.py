import torch, torch.nn as nn
model = nn.Sequential(nn.Flatten(), nn.Linear(8, 3))
model[1].load_state_dict({"weight": torch.arange(24.).view(3, 8).cos(), "bias": torch.zeros(3)})
images = torch.linspace(0, 1, 16).view(2, 2, 2, 2)
labels = torch.tensor([0, 2])
adv = images.clone().detach()
for _ in range(3):
    adv.requires_grad = True
    cost = nn.CrossEntropyLoss()(model(adv), labels)
    grad, = torch.autograd.grad(cost, adv, retain_graph=False)
    grad = grad / (torch.linalg.vector_norm(grad, dim=(1, 2, 3), keepdim=True) + 1e-10)
    delta = (adv.detach() + 0.2 * grad - images).renorm(p=2, dim=0, maxnorm=0.3)
    adv = torch.clip(images + delta, 0, 1).detach()
print(adv[0], (adv - images).flatten(1).norm(dim=1), model[1].weight.grad, model(adv).argmax(-1).eq(labels).sum().item())
