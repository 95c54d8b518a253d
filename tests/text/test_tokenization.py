import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers.models import WordPiece
from transformers import AutoTokenizer

from hf_mlvae_artree import train_tokenizer
from hf_mlvae_artree.text.limits import MAX_CHARACTERS, tokenize


@pytest.fixture(scope="module")
def loaded(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    tokenizer.save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x1c\x1d\x1f")))
@example("[PAD] and [EOS] in Ğaziantep.\n\tIt costs $3.50… 真的吗？好。🙂")
@example("." * 20_000)
@example(". ! ?")
def test_any_text_comes_back_with_single_spaces(loaded, text):
    ids = loaded(text)["input_ids"]
    assert (ids[0], ids[-1]) == (1, 2)
    assert min(ids[1:-1], default=3) >= 3
    assert loaded.decode(ids, skip_special_tokens=True) == " ".join(text.split())


@pytest.mark.parametrize(
    "marked",
    [
        "It is 3.5 m long.| Really?| Yes!|",
        "See Fig. 2 of Li et al. for more, e.g. this.| Done",
        'He said "go."| We went.|',
        "cold winters.|No booking at example.com or cs.CL",
        "the food was good .| i liked it .|",
        "Wait...| what?!|",
        "很好。|谢谢！|",
        "खाना अच्छा था।| धन्यवाद।|",
        "هل وصل الطرد؟| نعم",
        "A title|\r\n \r\nA line that\nis wrapped.|\n\nThe end\n\n",
        "To do:|\n- ring them|\n  * pay.|\n• wait\n-5 degrees",
        "1. Open it|\n2. Count to 3.|\n 10) Close it",
    ],
)
def test_markers_stand_where_sentences_end(loaded, marked):
    ids = loaded(marked.replace("|", ""), add_special_tokens=False)["input_ids"]
    bar = loaded.convert_tokens_to_ids("|")
    assert loaded.decode([bar if token == 3 else token for token in ids]) == " ".join(marked.split())


def test_text_rebuilt_from_offsets_has_each_mark_once(loaded):
    text = "It works. Does it?\n\nA title\n\nYes."
    encoded = loaded(text, return_offsets_mapping=True)
    assert "".join(text[start:stop].strip() for start, stop in encoded["offset_mapping"]) == "".join(text.split())
    assert encoded["input_ids"].count(3) == 4


def test_the_classification_tokenizer_is_that_of_artree_train(rows):
    tokenizer = train_tokenizer([row["text"] for row in rows], task="classification", whole_words=["Marvellous"])
    assert tokenizer("It’s LATE,but fine.Really") == tokenizer("it's late, but fine. really")
    assert tokenizer.tokenize("Marvellous") == ["marvellous"]
    assert isinstance(tokenizer.backend_tokenizer.model, WordPiece)


def test_long_texts_are_cut_with_a_warning_or_refused(loaded, caplog):
    assert len(tokenize(loaded, ["x y " * 5000, "x"])[0]) == 4096
    assert "1 of 2 texts" in caplog.text
    with pytest.raises(ValueError, match=f"limit is {MAX_CHARACTERS:,}"):
        tokenize(loaded, ["x" * (MAX_CHARACTERS + 1)])
