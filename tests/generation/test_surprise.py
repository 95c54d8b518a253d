import pytest
import torch

from hf_mlvae_artree import LatentSpace, starter

USUAL = "We measure the stellar masses of nearby galaxies. Our results agree with recent simulations."


@pytest.mark.parametrize("name", ["abstracts", "abstracts-outlined"])
def test_foreign_and_shuffled_texts_score_higher_at_any_length(name):
    space = LatentSpace.from_pretrained(starter(name))
    odd = ["The soup was cold and our waiter was rude.", " ".join(sorted(USUAL.split())), "Wir messen die Massen."]
    assert space.score(odd).min() > space.score([USUAL, USUAL[:49], f"{USUAL} " * 3]).max()


@torch.no_grad()
def test_a_score_is_the_mean_cost_of_the_tokens_in_any_batch(make_mlvae, tokenizer, texts):
    model = make_mlvae()
    scores = LatentSpace(model, tokenizer).score(texts)
    for text, score in zip(texts, scores, strict=True):
        ids = torch.tensor(tokenizer(text)["input_ids"])
        scored = max(len(ids) - 2, 1)
        expected = torch.nn.functional.cross_entropy(model(ids[None]).logits[0, :scored], ids[1 : scored + 1])
        torch.testing.assert_close(score, expected)
    assert LatentSpace(model, tokenizer).score([]).shape == (0,)
