"""Modules, parameters and optimizers behave as PyTorch's do."""

from tests.engine.torch.nn.comparing import assert_same, cases, ours, real


@cases("""
    nn.Sequential(1)
    nn.Sequential([nn.ReLU()])
    nn.Sequential(nn.ReLU)
    nn.Sequential(nn.ReLU())[2]
    nn.ModuleList([nn.ReLU()])[2]
    set_up(nn.ModuleList([nn.ReLU()]))(1)
    nn.ModuleList(nn.ReLU())
    setattr(nn.Linear(2, 2), 'weight', x(2, 2))
    nn.Sequential(nn.ReLU()).__setattr__('0', 1)
    setattr(nn.BatchNorm1d(2), 'running_mean', 1)
    nn.ReLU().register_buffer('a', 1)
    nn.ReLU().register_buffer('a.b', None)
    nn.ReLU().register_buffer('inplace', None)
    nn.ReLU().register_parameter('a', x(2))
    nn.ReLU().to(torch.int64)
    nn.ReLU().train(1)
    nn.ReLU().get_submodule('a')
    nn.Linear(2, 2).load_state_dict({'weight': torch.zeros(3), 'x': torch.zeros(1)})
    nn.Linear(2, 2).load_state_dict(nn.ReLU())
    nn.Parameter(ints(3, 2))
    nn.Parameter([1.0])
    nn.init.xavier_uniform_(x(3))
    torch.optim.SGD([])
    torch.optim.SGD(x(3))
    torch.optim.SGD([x(3) * 2])
    torch.optim.SGD([1])
    torch.optim.SGD(nn.Linear(2, 2).parameters)
    torch.optim.SGD([x(2)], lr=-1)
    torch.optim.SGD([x(2)], nesterov=True)
""")
def test_mistakes_raise_the_same_error(code):
    assert_same(code, fails=True)


@cases("""
    repr(nn.Sequential(nn.Linear(1, 2), nn.Embedding(3, 4, 0, 1.0, 3.0, True), nn.Identity(), nn.Flatten()))
    repr([nn.Conv2d(2, 4, 3, 2, 1, 2, 2, False, 'reflect'), nn.Conv1d(1, 1, 1, padding='same')])
    repr([nn.ConvTranspose2d(1, 1, 2, 2, 1, 1), nn.MaxPool2d(2), nn.AvgPool2d(2), nn.AvgPool1d(2)])
    repr([nn.AdaptiveAvgPool2d(1), nn.AdaptiveMaxPool2d((1, 2)), nn.BatchNorm2d(2), nn.InstanceNorm2d(2)])
    repr([nn.LayerNorm(2), nn.GroupNorm(1, 2), nn.RMSNorm(2), nn.Dropout(), nn.Dropout2d(0.1, True)])
    repr([nn.ReLU(True), nn.ReLU6(), nn.LeakyReLU(0.1, True), nn.ELU(), nn.CELU(), nn.SELU(), nn.GELU(), nn.SiLU()])
    repr([nn.Hardtanh(), nn.Hardswish(True), nn.Softplus(), nn.Softmax(), nn.LogSoftmax(1), nn.PReLU(), nn.GLU()])
    repr([nn.Threshold(0, 1), nn.Softshrink(), nn.Unflatten(1, (2, 3)), nn.Upsample(scale_factor=2), nn.Tanh()])
    repr([nn.Upsample(3, mode='bilinear'), nn.PixelShuffle(2), nn.Unfold(2), nn.Fold(3, 2), nn.ZeroPad2d(1)])
    repr([nn.ConstantPad1d(1, 2.0), nn.LSTM(2, 3, 2, False, True, 0.5, True, 1), nn.RNNCell(1, 2, False, 'relu')])
    repr([nn.CosineSimilarity(), nn.CrossEntropyLoss(), nn.Transformer(4, 2, 2, 1, 4), nn.GRU(1, 2)])
    repr([nn.ModuleList([nn.ReLU(), nn.ReLU(), nn.Tanh()]), nn.ModuleList(), nn.ModuleDict(dict(b=nn.ReLU()))])
    repr([nn.ParameterList([x(2, 3)]), nn.ParameterDict({'b': x(2, 3), 'a': x(1)}), nn.ParameterList([x(1), x(2)])])
    repr([nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(2, 2), False), nn.Parameter(torch.ones(2)) * 2])
    repr([set_up(nn.BatchNorm1d(2)).state_dict(), nn.Linear(1, 1).load_state_dict({'a': 1}, strict=False)])
    repr([optim.AdamW([x(1)]), optim.SGD([{'params': x(1), 'lr': 0.5}, {'params': [x(2)]}], 0.1)])
    s = nn.Sequential(nn.ReLU(), nn.Tanh(), nn.GELU()); repr([s[1:], s[-1], s + s[:1], s.insert(1, nn.ELU()), s.pop(0)])
""")
def test_printed_text_agrees(code):
    assert_same(code)


@cases("""
    [(name, p.shape, p._version) for name, p in nn.Transformer(4, 2, 1, 1, 4).named_parameters()]
    [(name, t._version) for m in (nn.BatchNorm1d(2), nn.Embedding(3, 2, 0)) for name, t in m.state_dict().items()]
    list(nn.LSTM(2, 3, 2, bidirectional=True, proj_size=1).state_dict()), list(nn.BCELoss(x(1)).state_dict())
    a = nn.Linear(1, 1); s = nn.Sequential(a, a); list(s.state_dict()), [name for name, _ in s.named_parameters()]
    m = nn.ReLU(); m.a = nn.Buffer(torch.ones(1)); m.register_buffer('b', x(1), False); m.state_dict(), len(m._buffers)
    m = set_up(nn.Linear(2, 2)); m(x(2)).sum().backward(); c = copy.deepcopy(m); c.weight, c.weight.grad
    m = set_up(nn.Linear(2, 2)); w = m.weight; m(x(2)).sum().backward(); m.double(); m.weight is w, w, w.grad
    m = set_up(nn.BatchNorm1d(2)).half(); [t.dtype.itemsize for t in m.state_dict().values()]
    m = nn.Linear(2, 2); m.load_state_dict(set_up(nn.Linear(2, 2)).state_dict()); m.weight, m.bias
    m = set_up(nn.Linear(2, 2)); m(x(2)).sum().backward(); m.zero_grad(False); m.weight.grad
    m = nn.Tanh(); m.register_forward_pre_hook(lambda m, a: a[0] * 2);
        m.register_forward_hook(lambda m, a, y: -y); m(x(2))
    m = nn.Tanh(); m.register_forward_hook(lambda m, a, k, y: y * len(k), with_kwargs=True); m(input=x(2))
    m = nn.Tanh(); m.register_forward_hook(lambda *_: 1 / 0).remove(); m(x(2))
    m = set_up(nn.Linear(2, 3)); m.register_full_backward_hook(lambda m, i, o: (i[0] * o[0].sum(),)); m(x(4, 2))
    m = set_up(nn.Linear(2, 3)); m.register_full_backward_pre_hook(lambda m, o: (o[0] * 2,)); m(x(4, 2))
    m, seen = nn.Linear(2, 3), []; m.register_full_backward_hook(lambda m, *grads: seen.append(grads));
        m(torch.ones(2)).mul(2).sum().backward(); seen
    m, seen = set_up(nn.Linear(2, 3)), []; m.register_backward_hook(lambda m, i, o: seen.append([g.shape for g in i]));
        m(x(4, 2)).sum().backward(); seen
    m = set_up(nn.Linear(2, 3)); m(x(4, 2)).sum().backward(); nn.utils.clip_grad_norm_(m.parameters(), 0.5), m.bias.grad
    m = set_up(nn.Linear(2, 3)); m(x(4, 2)).sum().backward();
        nn.utils.clip_grad_value_(m.parameters(), 1), m.weight.grad
    nn.utils.parameters_to_vector(set_up(nn.Linear(2, 3)).parameters()), nn.init.eye_(x(2, 3)),
        nn.init.calculate_gain('relu')
    w = nn.init.orthogonal_(torch.empty(3, 5), 2); w @ w.t(), w._version
    [round(f(torch.empty(200, 100)).std().item(), 2) for f in (nn.init.xavier_uniform_, nn.init.kaiming_normal_)]
    w = nn.init.trunc_normal_(torch.empty(9999), a=-1, b=1); round(w.std().item(), 1), bool(w.abs().max() <= 1)
""")
def test_members_hooks_and_conversions_agree(code):
    assert_same(code)


@cases("""
    nn.Linear(2, 2)
    nn.Conv1d(2, 2, 2, groups=2)
    nn.ConvTranspose1d(2, 2, 2, 2)
    nn.LayerNorm(2)
    nn.BatchNorm1d(2)
    nn.GroupNorm(1, 2)
    nn.GELU()
    nn.Sequential(nn.SiLU(), nn.ELU(), nn.Softplus(), nn.LeakyReLU())
    nn.Sequential(nn.Upsample(scale_factor=2, mode='linear'), nn.AvgPool1d(2), nn.MaxPool1d(2), nn.Tanh())
""")
def test_a_gradient_penalty_can_be_differentiated(code):
    penalty = "torch.autograd.grad(y.sin().sum(), a, create_graph=True)[0].pow(2).sum()"
    assert_same(f"a = x(3, 2, 2); y = set_up({code})(a); {penalty}", tolerance=2e-3)


def test_every_class_prints_under_the_name_it_has_in_pytorch():
    classes = {name: value for name, value in vars(ours.nn).items() if isinstance(value, type)}
    assert len(classes) > 90
    assert {name: repr(value) for name, value in classes.items()} == {
        name: repr(getattr(real.nn, name)) for name in classes
    }
