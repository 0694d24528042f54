import torch

class Mul(torch.autograd.Function):
    @staticmethod
    def forward(a, b, k):
        return a * b, a.argmax()
    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs[:2]); ctx.mark_non_differentiable(output[1]); ctx.set_materialize_grads(False)
    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, g, h):
        print(ctx.needs_input_grad, h, g.stride())
        a, b = ctx.saved_tensors
        return g * b, g * a, None
a = torch.ones(2, dtype=torch.double, requires_grad=True)
y, i = Mul.apply(a, torch.ones(2), 3)
print(y.grad_fn.next_functions[1], len(y.grad_fn.next_functions), type(y.grad_fn).__name__, y.grad_fn.saved_tensors[0] is a)
g, = torch.autograd.grad((y * y).sum(), a, create_graph=True)
print(g)
g.sum().backward()
