import torch, torch.nn.functional as F
def batch_logps(logits, labels):
    labels = labels[:, 1:].clone()
    logits = logits[:, :-1, :]
    loss_mask = labels != -100
    labels[labels == -100] = 0
    per_token = torch.gather(logits.log_softmax(-1), dim=2, index=labels.unsqueeze(2)).squeeze(2)
    return (per_token * loss_mask).sum(-1)
logits = torch.linspace(-2, 2, 4 * 4 * 5).view(4, 4, 5).sin().requires_grad_()
labels = torch.tensor([[-100, 1, 2, 3], [-100, -100, 4, 0], [-100, 1, 0, 0], [-100, -100, 2, -100]])
chosen, rejected = batch_logps(logits.to(torch.bfloat16).float(), labels).chunk(2)
with torch.inference_mode():
    ref = batch_logps(torch.zeros(4, 4, 5), labels)
margin = (chosen - rejected) - (ref[:2] - ref[2:])
loss = -F.logsigmoid(0.1 * margin).mean()
loss.backward()
print(f"loss={loss.item():.4f} acc={(margin > 0).float().mean():.2f}", logits.grad[0, 0])
try:
    F.cross_entropy(logits[:, :-1].view(-1, 5), labels[:, 1:].view(-1))
except RuntimeError as e:
    print(str(e).split()[:5])
