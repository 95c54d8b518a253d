import itertools

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from hf_mlvae_artree.configuration.votes import VoteConstants
from hf_mlvae_artree.modeling.artree.cartesian import cartesian_trees, sample_trees
from hf_mlvae_artree.modeling.ops.segments import Segments
from hf_mlvae_artree.modeling.votetree.formula import acting_factors, path_products
from hf_mlvae_artree.modeling.votetree.sampling import sampled_products
from tests.classification.strategies import FULL, LONG, TASKS, TEXT

CONSTANTS = VoteConstants()
MOST_FACTOR, LONGEST_RUN = CONSTANTS.most_factor, CONSTANTS.longest_run


def walked(factors, parents):
    """Each word's product, by walking up to its root."""
    products = []
    for word in range(len(parents)):
        product = 1.0
        while parents[word] >= 0:
            product, word = product * factors[parents[word]][word > parents[word]], parents[word]
        products.append(product)
    return torch.tensor(products, dtype=torch.float64)


@pytest.mark.parametrize("task", TASKS)
def test_the_shown_tree_with_its_votes_and_factors_gives_the_logits(make_artree, word_pieces, task):
    model = make_artree(tokenizer=word_pieces, encoder_type="vote-tree", vote_constants=FULL, **TASKS[task]).double()

    @given(TEXT)
    @example(LONG)
    @example("the the the the 00 _2; `2; `2; ")  # whose scores differ by rounding alone
    def check(text):
        output = model(**word_pieces([text], return_tensors="pt"), output_tree=True)
        parents, factors, votes = output.parents[0].tolist(), output.factors[0], output.votes[0]

        def value(node):
            children = (child for child, parent in enumerate(parents) if parent == node)
            return votes[node] + sum(factors[node, int(child > node)] * value(child) for child in children)

        roots = [node for node, parent in enumerate(parents) if parent == -1]
        torch.testing.assert_close(output.base[0] + sum(map(value, roots)), output.logits[0])
        torch.testing.assert_close(output.base[0] + output.shares[0].sum(0), output.logits[0])
        torch.testing.assert_close(output.shares[0], votes * walked(factors.tolist(), parents)[:, None])

    check()


@given(st.lists(st.integers(1, 20), min_size=1, max_size=3), st.integers(0, 999))
def test_both_products_equal_walking_up_the_tree(lengths, seed):
    torch.manual_seed(seed)
    runs = Segments(torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths)), len(lengths))
    scores, factors = torch.randn(sum(lengths)).double(), torch.rand(sum(lengths), 2).double() * 4 - 1
    trees = cartesian_trees(scores, runs)
    expected = walked(factors.tolist(), trees.parent.tolist()).clamp(-MOST_FACTOR, MOST_FACTOR)
    torch.testing.assert_close(path_products(CONSTANTS, factors, trees), expected)
    torch.testing.assert_close(
        sampled_products(scores, factors, runs, MOST_FACTOR, noise=0), expected, atol=1e-5, rtol=1e-5
    )
    acting = acting_factors(CONSTANTS, expected, factors, trees)
    torch.testing.assert_close(walked(acting.tolist(), trees.parent.tolist()), expected)


def test_drawn_trees_scale_as_sampled_trees_do_on_average():
    runs, scores = Segments(torch.zeros(5, dtype=torch.long), 1), torch.tensor([0.5, -1, 1, 0, 0.3])
    for word, side in itertools.product(range(5), range(2)):
        factors = torch.ones(5, 2)
        factors[word, side] = -0.9
        many = factors.repeat(8000, 1)
        drawn = sampled_products(scores.repeat(8000), many, runs.repeat(8000), MOST_FACTOR, noise=1)
        sampled = path_products(CONSTANTS, many, sample_trees(scores, runs, 8000))
        torch.testing.assert_close(drawn.view(-1, 5).mean(0), sampled.view(-1, 5).mean(0), atol=0.06, rtol=0)


def test_repeats_are_damped_and_each_field_has_its_own_length_and_weight(make_artree, word_pieces):
    model = make_artree(tokenizer=word_pieces, encoder_type="vote-tree", vote_constants=FULL, use_factors=False)
    model.model.encoder.votes.pair_rows = None

    def share(text):
        return model(**word_pieces([text], return_tensors="pt"), output_tree=True).shares[0, :, 0].sum().item()

    vote, count = share("the") * 3**0.5 / 1.5, 1000 / (1 + 0.7 * 999)
    assert share("the " * 1000) == pytest.approx(1.5 * vote * count / (count + 2) ** 0.5, rel=1e-3)
    assert share("the\x1fthe") == pytest.approx((1.5 + 0.5) * vote / 3**0.5, rel=1e-4)
    assert share("the 𓀀 𓀀") == pytest.approx(share("the"))


def test_a_sentence_keeps_its_factors_to_itself(make_artree, word_pieces):
    model = make_artree(tokenizer=word_pieces, encoder_type="vote-tree")
    texts = ["The driver lost my parcel?! Once again it was late", "Nobody rang at all. Once again it was late"]
    first, second = (model(**word_pieces([text], return_tensors="pt"), output_tree=True) for text in texts)
    assert (first.parents == -1).sum() == (second.parents == -1).sum() == 2
    assert (first.factors[0, -5:] != 1).any()
    torch.testing.assert_close(first.factors[0, -5:], second.factors[0, -5:])


def test_words_that_scale_nothing_are_ordered_by_their_shares(make_artree, word_pieces):
    model = make_artree(tokenizer=word_pieces, encoder_type="vote-tree", use_factors=False)
    output = model(**word_pieces(["the driver lost my parcel"], return_tensors="pt"), output_tree=True)
    assert output.parents[0].tolist().index(-1) == output.shares[0, :, output.logits.argmax()].abs().argmax()


def test_training_memory_grows_linearly_with_length(make_artree):
    model = make_artree(whole_words=False, encoder_type="vote-tree", vocab_size=50).train()

    def kept(length):
        sizes, ids = [], torch.randint(4, 50, (1, length))
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
            model(ids, labels=torch.tensor([1]))
        return sum(sizes)

    assert kept(50 * LONGEST_RUN) < 10.5 * kept(5 * LONGEST_RUN)


@pytest.mark.parametrize("settings", [{"sentence_pairs": True}, {"backbone_config": {"model_type": "bert"}}])
def test_pairs_and_backbones_are_refused(make_artree, settings):
    with pytest.raises(Exception, match=r"choose ar-tree|is made by train_artree"):
        make_artree(encoder_type="vote-tree", **settings)
