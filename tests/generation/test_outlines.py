import numpy as np
import pytest
import torch

from hf_mlvae_artree import LatentSpace, starter

SENTENCES = ["We map the molecular gas of nearby galaxies.", "Large language models fail on long documents."]


@pytest.fixture(scope="module")
def space():
    return LatentSpace.from_pretrained(starter("abstracts-outlined"))


def test_each_row_carries_its_own_sentence(space):
    outline = space.outline(" ".join(SENTENCES))
    assert outline.shape == (2, 64)
    first, second = (space.write(row[None]) for row in outline)
    assert "galax" in first
    assert "language" in second.lower()
    assert space.write([outline, outline.flip(0).numpy(), outline[:0]]) == [
        f"{first} {second}",
        f"{second} {first}",
        "",
    ]


def test_decode_writes_the_outline_that_plan_gives(space):
    codes = space.encode(SENTENCES)
    for size in (0, 3):
        own = LatentSpace(space.model, space.tokenizer, paragraph_ban=size)
        assert own.write(own.plan(codes, 2, seed=[1, 2]), seed=[1, 2]) == own.decode(codes, 2, seed=[1, 2])
    assert [len(outline) for outline in space.plan(codes, sentences=3)] == [3, 3]


def test_an_empty_text_has_no_rows(space):
    assert space.write(space.outline("")) == ""


@pytest.mark.parametrize("outline", [torch.zeros(2, 5), np.full((1, 64), np.nan)])
def test_a_bad_outline_is_refused(space, outline):
    with pytest.raises(ValueError, match=r"\(sentences, 64\)"):
        space.write(outline)


def test_other_variants_name_the_one_that_has_outlines(make_mlvae, tokenizer):
    space = LatentSpace(make_mlvae(), tokenizer)
    for call in (
        lambda: space.outline("Hm."),
        lambda: space.plan(torch.zeros(4)),
        lambda: space.write(np.ones((1, 64))),
    ):
        with pytest.raises(ValueError, match="ml-vae-p"):
            call()
