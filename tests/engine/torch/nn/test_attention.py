"""Attention and transformers behave as PyTorch's do."""

from tests.engine.torch.nn.comparing import assert_same, cases


@cases("""
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4))
    F.scaled_dot_product_attention(x(2, 5, 3, 4).transpose(1, 2), x(2, 3, 6, 4), x(2, 3, 6, 4),
        attn_mask=torch.ones(5, 6).bool())
    F.scaled_dot_product_attention(x(5, 2, 3, 4).permute(1, 2, 0, 3), x(2, 3, 6, 4), x(2, 3, 6, 4), is_causal=True)
    F.scaled_dot_product_attention(x(2, 4, 5, 4), x(2, 2, 6, 4), x(2, 2, 6, 4), enable_gqa=True)
    F.scaled_dot_product_attention(x(2, 5, 4), x(2, 6, 4), x(2, 6, 4), attn_mask=torch.ones(5, 6).bool())
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4), attn_mask=torch.ones(3, 5, 6))
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4), attn_mask=x(5, 6))
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 7))
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q)
    q = x(3, 5, 8); set_up(nn.MultiheadAttention(8, 2, batch_first=True))(q, q, q, need_weights=False)
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4), torch.zeros(5, 6), is_causal=True)
    q = x(1, 2, 3, 4); F.scaled_dot_product_attention(q, q, q, torch.ones(3, 3).tril(-1).bool(), scale=0.3)
    q = x(2, 3, 4); F.scaled_dot_product_attention(q, q, q, is_causal=True)
    F.scaled_dot_product_attention(x(4, 3, 4), x(2, 5, 4), x(2, 5, 4), enable_gqa=True)
    k = x(4, 3, 8); set_up(nn.MultiheadAttention(8, 2))(x(5, 3, 8), k, k, ints(4, 3, 4) == 9, attn_mask=x(5, 4,
        grad=False))
    set_up(nn.MultiheadAttention(8, 2, batch_first=True))(x(3, 5, 8), x(3, 4, 8), x(3, 4, 8), ints(4, 3, 4) == 9, False)
    set_up(nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=5))(x(2, 3, 4), x(4, 3,
        3), x(4, 3, 5), attn_mask=x(6, 2, 4, grad=False))
    q = x(5, 8); set_up(nn.MultiheadAttention(8, 2, bias=False))(q, q, q, average_attn_weights=False)
    q = x(1, 5, 8); set_up(nn.MultiheadAttention(8, 2, batch_first=True))(q, q, q)
    q = x(3, 5, 8); torch.no_grad()(set_up(nn.MultiheadAttention(8, 2, batch_first=True)).eval())(q, q, q)
    set_up(nn.TransformerEncoderLayer(8, 2, 6, 0.0, 'gelu', batch_first=True, norm_first=True))(x(2, 3, 8),
        torch.ones(3, 3).triu(1).bool())
    set_up(nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 6, 0.0), 2))(x(3, 2, 8),
        nn.Transformer.generate_square_subsequent_mask(3))
    torch.no_grad()(set_up(nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 6, batch_first=True),
        2)).eval())(x(2, 3, 8), None, torch.tensor([[0, 0, 0], [0, 1, 1]]).bool())
    set_up(nn.Transformer(8, 2, 1, 1, 6, 0.0, batch_first=True))(x(2, 4, 8), x(2, 3, 8), tgt_mask=torch.ones(3,
        3).triu(1).bool(), src_key_padding_mask=torch.tensor([[0, 0, 0, 0], [0, 0, 1, 1]]).bool())
""")
def test_results_graphs_and_gradients_agree(code):
    assert_same(code)


@cases("""
    F.scaled_dot_product_attention(x(5, 4).half(), x(6, 4).half(), x(6, 4).half())
""")
def test_sixteen_bit_results_agree(code):
    assert_same(code, tolerance=0.05)


@cases("""
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4), dropout_p=0.1, is_causal=True)
    set_up(nn.TransformerEncoderLayer(8, 2, 6, batch_first=True))(x(2, 3, 8))
""")
def test_all_but_the_random_values_agree(code):
    assert_same(code, values=False)


@cases("""
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 5), x(2, 3, 6, 4))
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4).double())
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4), ints(2, 5, 6))
    F.scaled_dot_product_attention(x(3, 5, 4), x(3, 6, 4), x(3, 6, 4), torch.zeros(5, 6), is_causal=True)
    F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 6, 4), x(2, 3, 6, 4), torch.zeros(5, 5))
    F.scaled_dot_product_attention(x(4), x(4), x(4))
    nn.MultiheadAttention(7, 2)
    q = x(5, 3, 6); set_up(nn.MultiheadAttention(8, 2))(q, q, q)
    q = x(5, 3, 6, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q)
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q, attn_mask=torch.zeros(3, 3))
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q, attn_mask=torch.zeros(3, 5, 5))
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q, attn_mask=torch.zeros(3, 1, 5, 5))
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q, attn_mask=ints(2, 5, 5))
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q, key_padding_mask=torch.zeros(5, 3))
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q, key_padding_mask=torch.zeros(5))
    q = x(5, 3, 8); set_up(nn.MultiheadAttention(8, 2))(q, q, q, is_causal=True)
    set_up(nn.MultiheadAttention(8, 2))(x(5, 3, 8), x(4, 3, 8), x(3, 3, 8))
    set_up(nn.Transformer(8, 2, 1, 1, 8))(x(5, 3, 8), x(4, 2, 8))
    set_up(nn.Transformer(8, 2, 1, 1, 8))(x(5, 3, 8), x(4, 3, 7))
""")
def test_mistakes_raise_the_same_error(code):
    assert_same(code, fails=True)
