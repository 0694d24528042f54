import torch


class Two(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, k, b):
        print(ctx.needs_input_grad, torch.is_grad_enabled(), a.requires_grad)
        idx = a.argmax()
        ctx.mark_non_differentiable(idx)
        ctx.k = k
        ctx.save_for_backward(a, None, b)
        return a * k, idx, a + b, "s"

    @staticmethod
    def backward(ctx, g, gi, h, s):
        print(g, gi, h, s, ctx.saved_tensors)
        return g * ctx.k + h, None, h


a = torch.tensor([1.0, 2], requires_grad=True)
b = torch.ones(2)
p, q, r, s = Two.apply(a, 3, b)
print(p, q, r, s, len(p.grad_fn.next_functions), r.output_nr, type(p.grad_fn), p.grad_fn.name(), p.grad_fn.k)
p.sum().backward()
print(a.grad)
p.grad_fn.saved_tensors
