"""Recurrent layers and packed sequences behave as PyTorch's do."""

from tests.engine.torch.nn.comparing import assert_same, cases


@cases("""
    set_up(nn.LSTM(3, 4))(x(2, 5, 3))
    set_up(nn.LSTM(3, 4, bias=False))(x(2, 3))
    set_up(nn.LSTM(3, 4)).double()(x(2, 5, 3).double())
    set_up(nn.LSTM(3, 4, proj_size=2))(x(1, 5, 3))
    set_up(nn.GRU(3, 4))(x(2, 5, 3))
    set_up(nn.GRU(3, 4, 2, batch_first=True, bidirectional=True))(x(5, 1, 3), x(4, 5, 4))
    set_up(nn.RNN(3, 4, batch_first=True))(x(5, 2, 3))
    set_up(nn.RNNCell(3, 4))(x(5, 3))
    set_up(nn.GRUCell(3, 4))(x(5, 3))
    set_up(nn.LSTMCell(3, 4))(x(5, 3))
    set_up(nn.RNN(3, 4, bidirectional=True))(rnn.pack_padded_sequence(x(2, 3, 3), [1, 2, 2], enforce_sorted=False))
    rnn.pad_packed_sequence(rnn.pack_padded_sequence(x(3, 2, 3), [2, 1, 1], batch_first=True), batch_first=True)
    rnn.pad_sequence([x(2, 3), x(1, 3)])
    rnn.pad_sequence([x(2, 3), x(1, 3)], batch_first=True)
    set_up(nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True))(x(5, 3, 3), (x(4, 5, 4), x(4, 5, 4)))
    set_up(nn.LSTM(30, 70))(x(7, 5, 30))[1][1]
    set_up(nn.LSTM(3, 4, 2, bidirectional=True))(rnn.pack_padded_sequence(x(3, 4, 3), [2, 4, 1], True, False),
        (x(4, 3, 4), x(4, 3, 4)))[0].data
    set_up(nn.GRU(3, 4, bidirectional=True))(rnn.pack_sequence([x(3, 3), x(2, 3), x(2, 3)]))[1]
    rnn.pad_packed_sequence(rnn.pack_padded_sequence(x(4, 3, 2), torch.tensor([1, 3, 2]), enforce_sorted=False),
        total_length=4)
    set_up(nn.RNN(3, 4, 2, 'relu', bias=False))(x(2, 3)), set_up(nn.LSTMCell(3, 4))(x(3), (x(4), x(4)))
""")
def test_results_graphs_and_gradients_agree(code):
    assert_same(code)


@cases("""
    set_up(nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True, dropout=0.5))(x(5, 2, 3), (x(4, 5, 4), x(4, 5, 4)))
""")
def test_all_but_the_random_values_agree(code):
    assert_same(code, values=False)


@cases("""
    set_up(nn.LSTM(3, 4))(x(2, 5, 4))
    set_up(nn.LSTM(3, 4))(x(2, 5, 4, 3))
    set_up(nn.LSTM(3, 4))(x(2, 5, 3).double())
    set_up(nn.LSTM(3, 4))(x(2, 5, 3), x(1, 5, 4))
    set_up(nn.LSTM(3, 4))(x(2, 5, 3), (x(5, 4), x(5, 4)))
    set_up(nn.LSTM(3, 4))(x(2, 3), (x(1, 5, 4), x(1, 5, 4)))
    set_up(nn.LSTM(3, 4))(x(2, 5, 3), (x(1, 5, 4), x(1, 2, 4)))
    set_up(nn.LSTM(3, 4))(x(0, 5, 3))
    set_up(nn.GRU(3, 4))(x(2, 5, 3), x(1, 2, 4))
    set_up(nn.GRU(3, 4))(x(2, 5, 3), x(2, 4))
    set_up(nn.GRU(3, 4))(x(2, 3), x(1, 2, 4))
    set_up(nn.RNN(3, 4))(x(3))
    nn.GRU(3, 4, proj_size=2)
    nn.GRU(3, 0)
    nn.GRU(3, 2.0)
    set_up(nn.GRUCell(3, 4))(x(2, 4))
    set_up(nn.GRUCell(3, 4))(x(2, 3), x(3, 4))
    set_up(nn.LSTMCell(3, 4))(x(2, 3), (x(2, 5), x(2, 5)))
    set_up(nn.GRUCell(3, 4))(x(2, 4, 3))
    set_up(nn.LSTMCell(3, 4))(x(2, 4))
    rnn.pack_padded_sequence(x(2, 3, 3), [1, 2, 2])
    rnn.pack_padded_sequence(x(2, 3, 3), [2, 2, 0])
    rnn.pack_padded_sequence(x(2, 3, 3), [2, 2])
""")
def test_mistakes_raise_the_same_error(code):
    assert_same(code, fails=True)
