"""Programs that the tests of the page share."""

FAILING_VIEW = """\
import torch

x = torch.arange(1, 7).view(2, 3)
xt = x.transpose(0, 1)
flat = xt.reshape(-1)
xt.view(-1)"""

BACKWARD = """\
import torch

x = torch.tensor([1., 2., 3.])
w = torch.ones(3, requires_grad=True)
h = (w * x).exp()
loss = h.sum()
loss.backward()
print(w.grad)"""

RING = """\
import numpy as np

class Node:
    def __init__(self):
        self.data = np.ones(10_000)

a = Node()
b = Node()
a.next = b
b.next = a
a = b = None"""

MARKUP = "</script><!--<img src=x onerror=alert(1)><b>bold</b>"
"""Must stay text wherever it is shown."""

WITH_MARKUP = f"""\
import torch
text = {MARKUP!r}
thing = type(text, (), {{}})()
thing.__dict__[text] = {{text: torch.ones(2, requires_grad=True) * 2}}
__proto__ = constructor = thing
print(text)
raise ValueError(text)"""
