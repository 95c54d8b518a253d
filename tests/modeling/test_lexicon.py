import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_mlvae_artree.configuration.token_kinds import IS_OPEN, JOINS
from hf_mlvae_artree.modeling.mlvae.lexicon import Lexicon, lexicon_keys

STARTS, PIECES = [0, 1, 2], [3, 4, 5]
KINDS = torch.tensor([IS_OPEN] * len(STARTS) + [IS_OPEN | JOINS] * len(PIECES))
WORDS = st.builds(
    lambda start, rest: (start, *rest), st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=3)
)


@given(st.lists(WORDS, min_size=1, max_size=8))
def test_the_trie_allows_what_a_set_of_words_allows(words):
    lexicon = Lexicon(0)
    lexicon.keys = lexicon_keys(torch.tensor([token for word in words * 2 for token in word]), KINDS)
    for begun in {word[:length] for word in words for length in range(1, len(word) + 1)}:
        expected = {word[len(begun)] for word in words if word[: len(begun)] == begun != word}
        expected |= {word[0] for word in words if begun in words}
        allowed = lexicon.after(torch.tensor([[*words[0], *begun]]), KINDS).tokens[0]
        assert set(allowed.nonzero()[:, 0].tolist()) == expected
