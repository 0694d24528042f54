"""What no sample draws: mistaken arguments, larger inputs, and values at the edge of a dtype."""

import pytest

pytest.importorskip("torch", reason="the differential tests compare with real PyTorch, which is not installed")

from tests.differential.twins import Twins

SETUP = """\
x = torch.tensor([[1.0, -2.0, 3.0], [0.5, 4.0, 4.0]])
w = torch.tensor([[1.0, 2.0], [3.0, 5.0], [0.0, -1.0]], requires_grad=True)
n = torch.tensor([[1, 2, 3], [3, 2, 200]])
ties = torch.arange(400) * 7 % 5
"""

MISTAKES = """\
x + [1]
x < None
x @ 2
x @ x
x @ n.t()
x.double() @ w
x[0] @ w.t()
x @ x[:, 0]
torch.ones(2, 2, 3) @ torch.ones(3, 3, 2)
torch.ones(2, 2, 3) @ torch.ones(2, 2, 3)
torch.exp(2.0)
torch.sum([1])
torch.max(1, 2)
torch.maximum(x, 0)
torch.exp(w, out=x)
x.max((0, 1))
x.max(0.5)
x.max(keepdim=True)
x.sum(0, 1)
x.sum(keepdim=True)
x.mean(keepdim=True)
x.std(dim=0.5)
x.softmax()
x.argmax((0, 1))
x.clamp()
x.clamp(x, 1)
x.topk(4)
x.masked_fill(n, 0)
x.half().masked_fill(x > 0, -1e9)
n.masked_fill(x > 0, -float("inf"))
n.mean()
n ** -1
n // 0
~x
1 - (x > 0)
x.div(2, rounding_mode="up")
torch.where(x, x, x)
torch.where(x > 0, x)
torch.allclose(x, x.double())
torch.equal(x, 1)
torch.zeros(2, 3).scatter_(1, n, 1)
torch.ones(2, 2).inverse()
torch.linalg.solve(torch.ones(2, 2), x)
torch.einsum("ij,jk->ik", x, x)
torch.einsum("ijk->i", x)
torch.einsum("ij->k", x)
torch.einsum("ij->ii", x)
torch.einsum("ij,jk", x)
torch.einsum("ij", x, x)
torch.einsum("i1", x)
torch.einsum("ij,jk", x, n.t())
torch.testing.assert_close(x, x + 1)
torch.testing.assert_close(n, n + 1)
torch.testing.assert_close(x, x[0])
torch.testing.assert_close(x, x.double())
torch.testing.assert_close(x, 1)
torch.testing.assert_close([x], [x, x])
torch.testing.assert_close(x.sum(), x.mean())
torch.testing.assert_close(x, x.t().contiguous().t(), check_stride=True)
"""

WORKING = """\
x == None
w * torch.no_grad()(lambda: w[0])()
torch.cdist(x.log(), x, float("inf"))
abs(x)
sum(x)
2 % x
x.sum(axis=0, keepdims=True)
x.var(False)
x.max(other=x)
x.max(dim=torch.tensor(1))
x.clamp(torch.tensor(0.0), torch.tensor(1.0))
x.clamp(min=3, max=1)
x.half() * 0.1 == 0.1
x.half() * 1e5 * 1e-5
n.byte() + 100
n.byte() > -1
n.char() < 200
n.byte() == 456
n * 2 ** 55 + 1
n.sum(dtype=torch.uint8)
(x > 0) + (x > 1)
(x > 0) * 2.5
x // 0.1
x % 0.1
x / 0
x ** 0.5
torch.add(1, 2.0)
torch.where(x > 0, 1, 0.5)
torch.where(x > 0, x.half(), -1e9)
x + x.numpy()
x @ x.numpy().T
x * x.numpy()[0, 0]
x.numpy()[0, 0] * x
x.expand(2, 2, 3).masked_fill_(torch.tensor([True, False])[:, None, None], 9)
torch.zeros(2, 201).scatter_(1, n, value=1)
torch.einsum(x, [0, 1], w, [1, 2], [2, 0])
torch.einsum("...ij,jk", [x, w])
torch.tensordot(x, w, dims=1)
torch.cdist(torch.arange(90.0).view(30, 3), x)
torch.special.expit(x)
torch.linalg.norm(x, "fro")
x.norm(p="fro", dim=1)
torch.quantile(x, torch.tensor([0.25, 0.5]), dim=1)
torch.tensor([[1.0, 2.0], [2.0, 4.0]]).det()
torch.bucketize(2, n[0])
ties.topk(3)
ties.topk(6, largest=False)
ties.topk(40)
ties.topk(150, sorted=False)
ties.kthvalue(123)
ties.mode()
ties.median(0)
ties.sort(descending=True)
ties.float().argsort()
ties.argsort(stable=True)
torch.arange(40000).remainder(7).sort()
torch.testing.assert_close({"a": [x, 1.0]}, {"a": [x + 1e-6, 1.0]})
"""


def succeeds_in_both(expression):
    twins = Twins()
    for line in SETUP.splitlines():
        twins.run(line)
    return twins.run(f"result = {expression}")


@pytest.mark.parametrize("expression", MISTAKES.splitlines())
def test_a_mistake_raises_the_same_error(expression):
    assert not succeeds_in_both(expression)


@pytest.mark.parametrize("expression", WORKING.splitlines())
def test_an_unusual_call_gives_the_same_result(expression):
    assert succeeds_in_both(expression)
