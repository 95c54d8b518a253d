import copy
import json
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import example, given
from transformers import AutoTokenizer

from hf_mlvae_artree.configuration.token_kinds import token_kinds
from hf_mlvae_artree.text import flat_tokens
from hf_mlvae_artree.text.flat_tokens import FlatTokenizer
from hf_mlvae_artree.text.ignoring import ignore_in
from hf_mlvae_artree.text.word_pieces import (
    END_TOKENS,
    config_fields,
    count_words,
    learn_tokens,
    save_tokenizer,
    split_words,
    tokenizer_settings,
    transformers_tokenizer,
    word_piece_tokenizer,
)
from tests.classification.strategies import TEXTS


@given(TEXTS)
@example(["a\x1cb ﬁ ´x \u200bq", "." * 5000, "x\r\n\r\ny\n z\n\x1f"])
def test_chunk_by_chunk_gives_the_tokens_of_whole_texts(word_pieces, texts):
    flat = FlatTokenizer.of(word_pieces)
    assert flat.by_chunks
    assert flat(texts).rows() == [ids[1:-1] for ids in word_pieces(texts, truncation=True)["input_ids"]]


def test_the_memory_of_chunks_is_bounded_and_changes_nothing(word_pieces, monkeypatch):
    monkeypatch.setattr(flat_tokens, "_MOST_BYTES", 5000)
    monkeypatch.setattr(flat_tokens, "_JOINED", 3)
    flat, sizes = FlatTokenizer.of(word_pieces), []
    for number in range(40):
        texts = [f"The  parcel{number}, wasn't", f"naïve-{number // 2} \u200b the{number}."]
        whole = word_pieces(texts, add_special_tokens=False, return_offsets_mapping=True)
        assert flat(texts).rows() == whole["input_ids"]
        assert flat.offsets(texts).tolist() == [list(span) for row in whole["offset_mapping"] for span in row]
        sizes.append(len(flat._ids.kept))
    assert 10 < max(sizes) < 32


def test_an_added_token_may_reach_across_a_space(word_pieces):
    tokenizer = copy.deepcopy(word_pieces)
    tokenizer.add_tokens(["not bad"])
    assert FlatTokenizer.of(tokenizer)(["It is not bad"]).rows() == [tokenizer("It is not bad")["input_ids"][1:-1]]


@pytest.mark.parametrize(
    "typed, plain",
    [
        ("WASN’T wasn´t wasnʼt wasn&#39;t wasnt wasn`t", "wasn't " * 6),
        ("KIRIK İYİ STRASSE ΟΔΟΣ", "kırık iyi straße οδος"),
        ("won\u00adder\u2060ful \u200fok ❤\ufe0f", "wonderful ok ❤"),
        ("Vie\u0323\u0302t ＡＢＣ ﬁne 𝐛𝐨𝐥𝐝", "việt abc fine bold"),
    ],
)
def test_ways_to_type_a_word_make_no_difference(typed, plain):
    assert split_words(typed) == split_words(plain)


@pytest.mark.parametrize("ignore", [[], ["the depot"]])
def test_a_tokenizer_that_is_saved_without_transformers_is_the_one_that_it_would_save(tmp_path, ignore):
    plain, settings = word_piece_tokenizer(["the", "depot", "naïve", "##s"]), tokenizer_settings(99)
    if ignore:
        ignore_in(plain, settings, ignore)
    save_tokenizer(plain, settings, tmp_path)
    transformers_tokenizer(plain, settings).save_pretrained(tmp_path / "theirs")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        assert json.loads((tmp_path / name).read_bytes()) == json.loads((tmp_path / "theirs" / name).read_bytes())
    opened, text = AutoTokenizer.from_pretrained(tmp_path), "The depot [PAD] naïves"
    assert opened(text)["input_ids"] == plain.encode(text).ids
    assert config_fields(plain)["token_kinds"] == token_kinds(opened)


def test_accents_make_another_word():
    assert len(set(split_words("dừa dứa dưa dua"))) == 4


def test_no_two_words_cover_the_same_character():
    tokenizer = word_piece_tokenizer()
    signs = [chr(code) for code in range(0xA0, 0x1F300) if len(unicodedata.normalize("NFKC", chr(code))) > 1]
    spans = tokenizer.encode(" ".join(f"3{sign}a" for sign in signs), add_special_tokens=False).offsets
    assert all(first[1] <= second[0] for first, second in pairwise(spans))


def test_secrets_get_no_tokens():
    texts = ["card 4111 1111 1111 1111 and Tr0ub4dor&3 from maryann.jones@bigcorp.example"] * 9
    assert {token for token in learn_tokens(count_words(texts), [], 1000) if len(token.strip("#")) > 3} == {
        "card",
        "from",
    }


@pytest.mark.parametrize(
    "text, ends",
    [
        ("Mr. X paid 3.50, e.g. here", 0),
        ("See Fig. 2 of Li et al. for more", 0),
        ("one\ntwo", 0),
        ("one\r\n\r\ntwo", 1),
        ("a:\n- b\n* c", 2),
        ("क। ب؟ 好。", 3),
    ],
)
def test_sentences_end_where_people_end_them(word_pieces, text, ends):
    assert sum(token in END_TOKENS for token in word_pieces.tokenize(text)) == ends


def test_frequent_words_that_are_not_known_get_tokens():
    learned = learn_tokens(count_words(["the привет हिन्दी"] * 3 + ["the редко"]), ["the"], 1000)
    assert {"привет", "हिन्दी", "##к"} <= set(learned)
    assert not {"the", "редко"} & set(learned)
