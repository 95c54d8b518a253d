import random
import string
import unicodedata
from functools import partial
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_mlvae_artree.text.copies import copy_key, near_copy_groups

SPELLINGS = [str.upper, str.lower, str.title, lambda text: f" {text} \n", partial(unicodedata.normalize, "NFD")]


def made_up(count, words, letters=string.ascii_lowercase, space=" "):
    chance = random.Random(0)
    return [space.join("".join(chance.choices(letters, k=4)) for _ in range(words)) for _ in range(count)]


@given(st.text("aAéßıİiΣς가ﬁ１ \u00a0,"), st.sampled_from(SPELLINGS))
def test_exact_copies_share_a_key_and_a_group(text, respell):
    assert copy_key(respell(text)) == copy_key(text)
    assert near_copy_groups([text, respell(text)]) == [0, 0]


@pytest.mark.parametrize("text", ["Where is my card?", "Где моя карта?", "我的卡在哪里？", "บัตรของฉันอยู่ไหน"])
def test_references_and_forwarding_make_no_new_text(text):
    frames = [
        "{}",
        "RT @ann: {}",
        "Fwd: RE: {}",
        "回复：{}",
        "{} [ref 48213]",
        "#7 {}",
        "OPS-42 {}",
        "{}!! https://t.co/x",
    ]
    frames += ["2024-03-01 9:30 {}", "1 March 2024: {}", "{} ann@example.org", "{} Patient: Ann"]
    assert set(near_copy_groups([frame.format(text) for frame in frames], [r"/patient: \w+/"])) == {0}


@pytest.mark.parametrize(
    "texts",
    [
        ["dừa", "dứa", "dưa", "so 😍", "so 😡", "1 star", "5 stars", "123456", "654321", "?", "!"],
        [f"How do I {verb} the new card that came today?" for verb in ("activate", "cancel")],
        ["The transfer has arrived in my account", "The transfer has not arrived in my account"],
        ["I need to verify my identity", "Why do I need to verify my identity?", "good", "not good"],
        ["我怎么激活我的新信用卡呢", "我怎么取消我的新信用卡呢", "อาหารร้านนี้อร่อยมากเลยครับ", "อาหารร้านนี้ไม่อร่อยมากเลยครับ"],
        list(map(" ".join, product(["Hi,"], "abcdefghijkl", ["is late.", "is fine."], ["Thanks"]))),
    ],
)
def test_short_texts_that_differ_in_a_word_are_no_copies(texts):
    assert near_copy_groups(texts) == list(range(len(texts)))


@pytest.mark.parametrize(
    "frame, words",
    [("[EXTERNAL] {}", 3), ("Guten Tag, {}\nDanke!", 3), ("{}\n" + made_up(1, 90, "xyz")[0], 3), ("{} sent by me", 10)],
)
def test_boilerplate_neither_hides_a_copy_nor_makes_one(frame, words):
    texts = made_up(40, words)
    assert near_copy_groups(texts + [frame.format(text) for text in texts]) == [*range(40)] * 2


@pytest.mark.parametrize(
    "letters, space", [(string.ascii_lowercase, " "), ("的一是不了人我在有他这中大来上国个到说们", "")]
)
def test_long_texts_with_a_few_changes_are_copies(letters, space):
    texts = made_up(30, 40, letters, space)
    changed = [text[:30] + text[32:90] + "typo" + text[90:-9] for text in texts]
    assert near_copy_groups(texts + changed) == [*range(30)] * 2


def test_small_changes_do_not_chain():
    (text,) = made_up(1, 2000)
    words = text.split()
    groups = near_copy_groups([" ".join(words[start : start + 40]) for start in range(0, 1960, 5)])
    assert len(set(groups)) <= len(groups) / 2
    assert max(row - group for row, group in enumerate(groups)) < 4
