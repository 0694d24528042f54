import torch
def filter_logits(logits, generated, top_k=4, top_p=0.8, penalty=1.3):
    score = torch.gather(logits, 1, generated)
    logits.scatter_(1, generated, torch.where(score < 0, score * penalty, score / penalty))
    logits[logits < torch.topk(logits, top_k)[0][..., -1, None]] = -float("Inf")
    sorted_logits, sorted_indices = torch.sort(logits, descending=True)
    remove = sorted_logits.softmax(dim=-1).cumsum(dim=-1) > top_p
    remove[..., 1:] = remove[..., :-1].clone()
    remove[..., 0] = 0
    return logits.masked_fill(remove.scatter(1, sorted_indices, remove), float("-inf"))
all_logits = (torch.arange(2 * 3 * 6.).view(2, 3, 6) * 1.7).sin() * 3
ids = torch.tensor([[0, 2], [5, 1]])
probs = filter_logits(all_logits[:, -1, :], ids).softmax(-1)
nxt = torch.multinomial(probs, num_samples=1)
ids = torch.cat((ids, nxt), dim=1)
unfinished = ids.new(2).fill_(1).mul(torch.isin(nxt.squeeze(1), torch.tensor([99]), invert=True).long())
print(probs, all_logits[0, -1], ids.shape, unfinished, sep="\n")
