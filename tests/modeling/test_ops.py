"""Each fast operation against PyTorch's plain one."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_mlvae_artree.modeling.layers import Dropout
from hf_mlvae_artree.modeling.mlvae import vocabulary_loss as chunked
from hf_mlvae_artree.modeling.mlvae.encoder import pooled_convolution
from hf_mlvae_artree.modeling.mlvae.sampling import draw
from hf_mlvae_artree.modeling.ops.cell import tanh
from hf_mlvae_artree.modeling.ops.lstm import packed_lstm
from hf_mlvae_artree.modeling.ops.matmul import linear, product, weight_gradient
from hf_mlvae_artree.modeling.ops.segments import Segments


@given(st.lists(st.integers(0, 7), min_size=1, max_size=5).filter(any))
def test_packed_lstm_equals_a_cell_in_a_loop(lengths):
    segments = Segments(torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths)), len(lengths))
    shapes = ((sum(lengths), 12), (12, 3), (len(lengths), 3))
    gates, weight, start = leaves = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in shapes]
    order = segments.by_time
    h, c = packed_lstm(gates[order.rows][None], weight[None], order.sizes, start[order.segments][None])
    found = torch.cat([h[0], c[0]], dim=1)[order.slots]

    states = []
    for rows, first in zip(gates.split(lengths), start, strict=True):
        state = (first[None], torch.zeros_like(first[None]))
        for row in rows:
            state = torch.lstm_cell(row[None], state, torch.eye(12, dtype=torch.double), weight)
            states.append(torch.cat(state, dim=1))
    expected, upstream = torch.cat(states), torch.randn_like(found)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(result, leaves, upstream) for result in (found, expected)))


@pytest.mark.parametrize("scale", [chunked.LogitScale(), chunked.LogitScale(3.0, 2.0)])
@pytest.mark.parametrize("tokens", [1, 64, 150])
def test_chunked_loss_equals_cross_entropy(monkeypatch, tokens, scale):
    monkeypatch.setattr(chunked, "_CPU_CHUNK", 1)
    head, targets = torch.nn.Linear(5, 11).double(), torch.randint(11, (tokens,))
    features = torch.randn(tokens, 5, dtype=torch.double, requires_grad=True)
    total, each = chunked.vocabulary_loss(features, head, targets, scale)
    expected = torch.nn.functional.cross_entropy(scale(head(features)), targets, reduction="none")
    torch.testing.assert_close(each, expected)
    leaves = [features, *head.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(0.3 * loss, leaves) for loss in (total, expected.sum())))


@given(st.integers(1, 300))
def test_rounding_the_rows_leaves_products_alone(rows):
    inputs, weight = torch.randint(-2, 3, (2, rows, 4)).float(), torch.randint(-2, 3, (2, 4, 5)).float()
    assert torch.equal(product(inputs, weight.bfloat16()), inputs @ weight)
    assert torch.equal(weight_gradient(inputs, inputs, torch.bfloat16), (inputs.mT @ inputs).bfloat16())
    with torch.autocast("cpu", torch.bfloat16):
        found = linear(inputs[0], weight[0].T)
    assert torch.equal(found.float(), inputs[0] @ weight[0])


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_the_pooled_convolution_equals_filters_on_every_window(lengths):
    segments = Segments(torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths)), len(lengths))
    filters, rows = torch.nn.Linear(6, 5).double(), torch.randint(4, (sum(lengths),))
    vectors = torch.randn(4, 2, dtype=torch.double, requires_grad=True)
    found = pooled_convolution(filters, vectors, rows, segments)
    expected, upstream = segments.max(filters(segments.windows(vectors[rows]))), torch.randn_like(found)
    torch.testing.assert_close(found, expected)
    leaves = [vectors, *filters.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(result, leaves, upstream) for result in (found, expected)))


def test_tanh_by_sigmoid_equals_tanh():
    values = torch.linspace(-20, 20, 5000)
    torch.testing.assert_close(tanh(values), values.tanh(), atol=3e-7, rtol=0)


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = Dropout(0.3)(torch.ones(333, 301))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.3, abs=0.005)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7])


def test_draws_follow_the_softmax():
    scores = torch.tensor([-torch.inf, 1.0, -torch.inf, 0.0, 2.0, -torch.inf])
    shares = draw(scores.expand(50_000, -1)).bincount(minlength=6) / 50_000
    torch.testing.assert_close(shares, scores.softmax(0), atol=0.007, rtol=0)
    assert not shares[scores.isinf()].any()


@pytest.mark.parametrize("stride", [2, 7])
def test_a_strided_softmax_has_the_right_sum_on_average(monkeypatch, stride):
    monkeypatch.setattr(chunked, "_SAMPLED_ROWS", 2)
    head, features, targets = torch.nn.Linear(4, 30).double(), torch.randn(6, 4).double(), torch.randint(30, (6,))
    exact, inverses = chunked.vocabulary_loss(features, head, targets, chunked.LogitScale())[1], []
    for offset in range(stride):
        monkeypatch.setattr(torch, "randint", lambda *_, offset=offset: offset)
        inverses.append(chunked.vocabulary_loss(features, head, targets, chunked.LogitScale(), stride)[1].exp())
    assert not torch.allclose(inverses[0], exact.exp())
    torch.testing.assert_close(torch.stack(inverses).mean(0), exact.exp())
