"""The tree algorithms against recursion and enumeration."""

import math
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.plain.artree import RecursiveARTree
from hf_mlvae_artree.modeling.artree.cartesian import cartesian_trees, sample_trees
from hf_mlvae_artree.modeling.artree.policies import reinforce_terms
from hf_mlvae_artree.modeling.artree.spans import span_softmax
from hf_mlvae_artree.modeling.ops.segments import Segments

tied_scores = st.lists(st.lists(st.integers(0, 5), max_size=19), min_size=1, max_size=4)
token_rows = st.lists(st.lists(st.integers(4, 15), min_size=1, max_size=11), min_size=1, max_size=5)
SCORES = [0.3, -0.8, 1.1, 0.0, 0.6]


def segments_of(rows):
    return Segments(torch.tensor([i for i, row in enumerate(rows) for _ in row], dtype=torch.long), len(rows))


def recursive_nodes(scores, start, stop, parent=-1, depth=0):
    if start == stop:
        return []
    root = max(range(start, stop), key=scores.__getitem__)
    left, right = (recursive_nodes(scores, *span, root, depth + 1) for span in ((start, root), (root + 1, stop)))
    return [*left, (start, stop, parent, depth), *right]


def all_trees(scores, start, stop):
    """Each tree as its nodes' spans, with its probability."""
    if start == stop:
        yield (), 1.0
    for root in range(start, stop):
        for left, left_probability in all_trees(scores, start, root):
            for right, right_probability in all_trees(scores, root + 1, stop):
                chosen = scores[start:stop].softmax(0)[root - start]
                yield (*left, (start, stop), *right), chosen * left_probability * right_probability


def sampled_spans(trees):
    spans = torch.stack([trees.start, trees.stop], dim=1) - trees.segments.starts[trees.segments.owner, None]
    return [tuple(map(tuple, tree)) for tree in spans.view(-1, len(SCORES), 2).tolist()]


@given(tied_scores)
def test_batched_trees_equal_recursive_ones_with_ties_to_the_left(rows):
    flat, segments = [score for row in rows for score in row], segments_of(rows)
    trees = cartesian_trees(torch.tensor(flat, dtype=torch.float), segments)
    starts = segments.starts.tolist()
    expected = [node for at, row in zip(starts, rows, strict=True) for node in recursive_nodes(flat, at, at + len(row))]
    assert list(zip(*(part.tolist() for part in (*trees[1:], trees.depth())), strict=True)) == expected


@given(tied_scores.filter(any))
def test_span_softmax_equals_a_softmax_for_each_span(rows):
    scores = (30 * torch.tensor([score for row in rows for score in row], dtype=torch.double)).requires_grad_()
    values = torch.randn(len(scores), 3, dtype=torch.double)
    trees = cartesian_trees(scores, segments_of(rows))
    spans = [slice(*span) for span in zip(trees.start, trees.stop, strict=True)]
    expected = (
        torch.stack([scores[span].logsumexp(0) for span in spans]),
        torch.stack([scores[span].softmax(0) @ values[span] for span in spans]),
    )
    found = span_softmax(scores, trees, values)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(a.sum() + b.sum(), scores) for a, b in (found, expected)))


def test_sampled_trees_follow_the_enumerated_distribution():
    scores, draws = torch.tensor(SCORES), 40_000
    exact = {tree: float(probability) for tree, probability in all_trees(scores, 0, 5)}
    assert len(exact) == 42
    assert sum(exact.values()) == pytest.approx(1)
    counts = Counter(sampled_spans(sample_trees(scores, segments_of([SCORES]), draws)))
    assert counts.keys() <= exact.keys()
    for tree, probability in exact.items():
        assert abs(counts[tree] / draws - probability) < 4 * math.sqrt(probability / draws)


@pytest.mark.parametrize("by_span_length", [False, True])
def test_policy_gradient_matches_enumeration(by_span_length):
    """Without the paper's span lengths it is the gradient of the expected reward; with them, their weighted sum."""
    scores, draws = torch.tensor(SCORES, dtype=torch.double, requires_grad=True), 60_000
    exact = dict(all_trees(scores, 0, 5))
    reward = {tree: 1.0 if tree[1][1] - tree[1][0] > 2 else -1.0 for tree in exact}
    if by_span_length:
        objective = sum(
            probability.detach() * reward[tree] * (stop - start) * scores[start:stop].log_softmax(0)[node - start]
            for tree, probability in exact.items()
            for node, (start, stop) in enumerate(tree)
        )
    else:
        objective = sum(probability * reward[tree] for tree, probability in exact.items())
    (expected,) = torch.autograd.grad(-objective, scores)

    trees = sample_trees(scores, segments_of([SCORES]), draws)
    terms = reinforce_terms(scores.repeat(draws), trees, torch.tensor([reward[t] for t in sampled_spans(trees)]))
    terms = terms if by_span_length else terms / (trees.stop - trees.start)
    (estimate,) = torch.autograd.grad(terms.sum() / draws, scores)
    assert (estimate - expected).norm() < 0.04 * expected.norm()


def pad(rows):
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)


@pytest.mark.parametrize("policy", ["reinforce-macro", "reinforce-micro"])
@given(rows=token_rows)
def test_reinforce_loss_and_every_gradient_equal_the_recursive_encoder(make_artree, policy, rows):
    model = make_artree(whole_words=False, vocab_size=16, tree_policy=policy, num_labels=3).double().train()
    labels = torch.arange(len(rows)) % 3
    results = []
    for loss_of in (
        lambda: model(pad(rows), labels=labels).loss,
        lambda: RecursiveARTree(model).reinforce_loss(rows, labels),
    ):
        torch.manual_seed(1)
        loss = loss_of()
        results.append((loss, *torch.autograd.grad(loss, model.parameters(), materialize_grads=True)))
    torch.testing.assert_close(*results)


@given(rows=token_rows)
def test_default_logits_equal_the_recursive_encoder(make_artree, rows):
    model = make_artree(whole_words=False, vocab_size=16).double()
    torch.testing.assert_close(model(pad(rows)).logits, RecursiveARTree(model).logits(rows))


@pytest.mark.parametrize("scores", [torch.arange(3000.0), torch.zeros(3000)])
def test_a_chain_deeper_than_the_recursion_limit_is_composed(make_artree, scores):
    trees = cartesian_trees(scores, segments_of([scores.tolist()]))
    assert trees.depth().max() == 2999
    h = torch.randn(3000, 8, requires_grad=True)
    make_artree().model.encoder.tree.cell(h, h, trees).sum().backward()
    assert h.grad.isfinite().all()
    assert h.grad[trees.parent == -1].any()
