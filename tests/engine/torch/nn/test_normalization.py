"""Normalization layers behave as PyTorch's do."""

from tests.engine.torch.nn.comparing import assert_same, cases


@cases("""
    set_up(nn.BatchNorm2d(3))(last(2, 3, 6, 6))
    set_up(nn.BatchNorm2d(3)).eval()(x(2, 3, 6, 6).transpose(2, 3))
    set_up(nn.BatchNorm1d(3))(x(3, 5).t())
    set_up(nn.BatchNorm1d(3))(x(2, 5, 3).transpose(1, 2))
    set_up(nn.BatchNorm1d(3, affine=False, track_running_stats=False))(x(5, 3))
    set_up(nn.InstanceNorm2d(3, affine=True))(x(2, 3, 4, 4))
    set_up(nn.InstanceNorm1d(3, track_running_stats=True))(x(2, 3, 4))
    set_up(nn.LayerNorm(3))(x(2, 3, 5).transpose(1, 2))
    set_up(nn.GroupNorm(2, 4))(last(2, 4, 3, 3))
    set_up(nn.GroupNorm(2, 4))(x(2, 3, 4).transpose(1, 2))
    set_up(nn.RMSNorm(3))(x(2, 3, 5).transpose(1, 2))
    m = set_up(nn.BatchNorm2d(3, momentum=None)); m(x(2, 3, 2, 2)); m(x(4, 3, 2, 2)); m.eval()(last(2, 3, 2, 2)),
        m.running_var
    m = set_up(nn.InstanceNorm1d(3, track_running_stats=True)); m(x(2, 3, 4)); m.eval()(x(3, 4)),
        m.running_mean.tolist()
    set_up(nn.LayerNorm((2, 3), bias=False))(x(4, 2, 3))
    set_up(nn.RMSNorm(3))(last(2, 2, 2, 3))
""")
def test_results_graphs_and_gradients_agree(code):
    assert_same(code)


@cases("""
    set_up(nn.LayerNorm(3)).half()(x(2, 3).half())
    set_up(nn.LayerNorm(3))(x(2, 3).bfloat16())
    set_up(nn.RMSNorm(3)).half()(x(2, 3).half())
    set_up(nn.BatchNorm1d(3))(x(2, 3).half())
""")
def test_sixteen_bit_results_agree(code):
    assert_same(code, tolerance=0.05)


@cases("""
    set_up(nn.BatchNorm1d(3))(x(1, 3))
    set_up(nn.BatchNorm1d(3))(x(2, 4))
    set_up(nn.BatchNorm1d(3, track_running_stats=False))(x(2, 4))
    set_up(nn.BatchNorm2d(3))(x(2, 3))
    set_up(nn.BatchNorm1d(3))(x(2, 3, 3, 3))
    set_up(nn.BatchNorm1d(3))(x(2, 3).double())
    set_up(nn.BatchNorm1d(3))(ints(3, 2, 3))
    set_up(nn.InstanceNorm1d(3))(x(2, 3, 1))
    set_up(nn.InstanceNorm1d(3, affine=True))(x(2, 4, 2))
    set_up(nn.LayerNorm(3))(x(2, 4))
    set_up(nn.LayerNorm(3))(x(2, 3).double())
    set_up(nn.LayerNorm(3)).double()(x(2, 3))
    set_up(nn.LayerNorm(3)).half()(x(2, 3))
    set_up(nn.LayerNorm(3))(ints(3, 2, 3))
    F.layer_norm(x(2, 3), (3,), x(4))
    F.layer_norm(x(2, 3), 3)
    set_up(nn.RMSNorm(3))(x(2, 4))
    nn.GroupNorm(2, 3)
    set_up(nn.GroupNorm(2, 4))(x(2, 6, 3))
    set_up(nn.GroupNorm(2, 4))(x(2, 5, 3))
    set_up(nn.GroupNorm(2, 4))(x(4))
""")
def test_mistakes_raise_the_same_error(code):
    assert_same(code, fails=True)
