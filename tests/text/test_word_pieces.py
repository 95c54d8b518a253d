import pytest
from hypothesis import example, given

from hf_mlvae_artree.text.flat_tokens import FlatTokenizer
from hf_mlvae_artree.text.word_pieces import SENTENCE_ENDS, count_words, learn_tokens
from tests.classification.strategies import TEXTS


@given(TEXTS)
@example(["a\x1cb ﬁ ´x \u200bq", "." * 5000, "x\r\n\r\ny"])
def test_chunk_by_chunk_gives_the_tokens_of_whole_texts(word_pieces, texts):
    flat = FlatTokenizer.of(word_pieces)
    assert flat.by_chunks
    assert flat(texts).rows() == [ids[1:-1] for ids in word_pieces(texts, truncation=True)["input_ids"]]


def test_case_accents_and_apostrophes_make_no_difference(word_pieces):
    assert word_pieces("WASN’T Việt,clichéd") == word_pieces("wasn't viet , cliched")
    assert word_pieces.tokenize("wasn't")[-1] == "##'t"


@pytest.mark.parametrize(
    "text, ends",
    [("Mr. X paid 3.50, e.g. here", 0), ("one\ntwo", 0), ("one\r\n\r\ntwo", 1), ("a:\n- b\n* c", 2), ("क। ب؟ 好。", 3)],
)
def test_sentences_end_where_people_end_them(word_pieces, text, ends):
    assert sum(token in SENTENCE_ENDS for token in word_pieces.tokenize(text)) == ends


def test_frequent_words_that_are_not_known_get_tokens():
    learned = learn_tokens(count_words(["the привет हिन्दी"] * 3 + ["the редко"]), ["the"], 1000)
    assert {"привет", "हिन्दी", "##к"} <= set(learned)
    assert not {"the", "редко"} & set(learned)
