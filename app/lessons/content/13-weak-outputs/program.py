import weakref

import numpy as np


class Variable:
    def __init__(self, data, creator=None):
        self.data, self.grad = data, None
        self.creator = creator

    def backward(self):
        self.grad = np.ones_like(self.data)
        f = self.creator
        while f:
            f.input.grad = f.backward(f.output().grad)
            f = f.input.creator


class Square:
    def __call__(self, x):
        y = Variable(x.data**2, self)
        self.input = x
        self.output = weakref.ref(y)
        return y

    def backward(self, grad):
        return 2 * self.input.data * grad


x = Variable(np.full(10_000, 2.0))
y = Square()(Square()(x))
y.backward()
print(x.grad[0])
y = None

for batch in range(5):
    y = Square()(Square()(x))
