import numpy as np


class Variable:
    def __init__(self, data, creator=None):
        self.data, self.grad = data, 0
        self.creator = creator
        self.generation = creator.generation + 1 if creator else 0

    def backward(self):
        self.grad = np.ones_like(self.data)
        waiting = [self.creator]
        while waiting:
            f = max(waiting, key=lambda f: f.generation)
            waiting.remove(f)
            grads = [output.grad for output in f.outputs]
            for x, grad in zip(f.inputs, f.backward(*grads)):
                x.grad = x.grad + grad
                if x.creator and x.creator not in waiting:
                    waiting.append(x.creator)


class Function:
    def __call__(self, *inputs):
        self.inputs = inputs
        self.generation = max(x.generation for x in inputs)
        results = self.forward(*[x.data for x in inputs])
        outputs = [Variable(data, self) for data in results]
        self.outputs = outputs
        return outputs


class SinCos(Function):
    def forward(self, x):
        return np.sin(x), np.cos(x)

    def backward(self, grad_sin, grad_cos):
        x = self.inputs[0].data
        return [grad_sin * np.cos(x) - grad_cos * np.sin(x)]


class Mul(Function):
    def forward(self, a, b):
        return [a * b]

    def backward(self, grad):
        a, b = self.inputs
        return grad * b.data, grad * a.data


x = Variable(np.zeros(3))
sin, cos = SinCos()(x)
[y] = Mul()(sin, cos)
y.backward()
print(x.grad.tolist())
sin = cos = y = None
