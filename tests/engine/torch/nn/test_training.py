"""Optimizers, schedules and data loaders behave as PyTorch's do."""

from tests.engine.torch.nn.comparing import assert_same, cases

TRAINING = """
model = set_up(nn.Linear(3, 2))
optimizer = optim.{}
for _ in range(4):
    optimizer.zero_grad()
    model(x(5, 3, grad=False)).pow(2).sum().backward()
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
list(model.parameters()), optimizer.state_dict()
"""

SCHEDULING = """
from_pytorch = optim.lr_scheduler
optimizer = optim.SGD([x(1)], 0.5, momentum=0.5)
schedule = from_pytorch.{}
rates = []
for epoch in range(12):
    rates.append((schedule.get_last_lr(), optimizer.param_groups[0]["momentum"]))
    schedule.step(*[max(5 - epoch, 2)] * hasattr(schedule, "patience"))
rates
"""


@cases("""
    SGD(0.1)
    SGD(0.1, 0.9, weight_decay=0.1, nesterov=True)
    SGD(0.1, 0.9, 0.5, maximize=True)
    Adam(0.1, weight_decay=0.1, amsgrad=True)
    AdamW(0.1, (0.8, 0.9))
    AdamW(fused=True)
    RMSprop(0.1)
    RMSprop(0.1, momentum=0.5, centered=True)
    Adagrad(0.1, 0.1)
    Adadelta()
""")
def test_weights_versions_and_state_agree_after_some_steps(code):
    assert_same(TRAINING.format(code.replace("(", "(model.parameters(), ", 1)))


@cases("""
    StepLR(3)
    MultiStepLR([2, 5, 5], 0.5)
    ExponentialLR(0.9)
    ConstantLR()
    LinearLR(0.1, 0.9, 6)
    LambdaLR(lambda epoch: 1 / (1 + epoch))
    CosineAnnealingLR(4, 0.01)
    CosineAnnealingWarmRestarts(2, 2)
    OneCycleLR(0.3, 14)
    ReduceLROnPlateau(patience=1, cooldown=1)
    SequentialLR([from_pytorch.LinearLR(optimizer), from_pytorch.CosineAnnealingLR(optimizer, 8)], [4])
""")
def test_learning_rates_agree(code):
    assert_same(SCHEDULING.format(code.replace("(", "(optimizer, ", 1)))


@cases("""
    loader = data.DataLoader(data.TensorDataset(x(3, 5, grad=False).t(), ints(3, 5)), 2); len(loader), list(loader)
    list(data.DataLoader([{'a': np.ones(2), 'b': 1.5, 'c': ('text', 1)}] * 5, 2, drop_last=True))
    list(data.DataLoader([np.arange(2)] * 2, None)), list(data.DataLoader(range(5), 2, collate_fn=sum))
    sorted(int(i) for batch in data.DataLoader(range(7), 3, shuffle=True) for i in batch)
    [len(part) for part in data.random_split(range(11), [0.5, 0.3, 0.2])], data.ConcatDataset([[1], [2, 3]])[-2]
""")
def test_batches_agree(code):
    assert_same(code)


@cases("""
    list(data.DataLoader([torch.ones(2), torch.ones(3)], 2))
    list(data.DataLoader([[1], [1, 2]], 2))
    list(data.DataLoader([None], 2))
    data.TensorDataset(x(2), x(3))
    data.DataLoader([], shuffle=True)
    data.random_split(range(5), [2, 2])
""")
def test_mistakes_raise_the_same_error(code):
    assert_same(code, fails=True)
