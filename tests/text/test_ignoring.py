import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, normalizers

from hf_mlvae_artree import train_artree
from hf_mlvae_artree.text.ignoring import ignored_pattern, ignored_regex, without_ignored
from hf_mlvae_artree.text.limits import encode_truncated
from hf_mlvae_artree.text.word_pieces import classifier_tokenizer_for, count_words


def blanked(text, *entries):
    return normalizers.Replace(Regex(ignored_regex(entries)), "_").normalize_str(text)


@pytest.mark.parametrize(
    "entry, text, left",
    [
        ("Sent  by", "sent\nby me, resent by you", "_ me, resent by you"),
        ("/Word/i", "a word", "a _"),
        ("/usr/bin", "in /usr/bin", "in _"),
        (r"/(ticket|case) #?\d+/", "case #12, ticket 3", "_, _"),
        (r"/\S+@\S+/", "to ann@x.org now", "to _ now"),
        (r"/[\w.]+@[\w.]+\.com/", "to a.b@c.d.com.", "to _."),
        (r"/^on .* wrote:$/", "ok\non monday ann wrote:\nhi", "ok\n_\nhi"),
        (r"/regards,[\s\S]*/", "ok regards,\nann\nbo", "ok _"),
        (r"/<.*?>/", "<b>x</b>", "_x_"),
        (r"/\b(\d{1,3}\.){3}\d{1,3}\b/", "at 10.0.0.1", "at _"),
        (r"/patient: \p{L}+ \p{L}+/", "patient: анна ли ok", "_ ok"),
    ],
)
def test_an_entry_matches_what_it_says(entry, text, left):
    assert blanked(text, entry, "/zz(z)/") == left


@pytest.mark.parametrize(
    "pattern, message",
    [
        *((pattern, "no text") for pattern in (r"/\p{N}*/", r"/\b/", "/a|/", "/(ab)?/", "/x{0}/")),
        *((pattern, "very long") for pattern in (r"/regards,?(\s*\w+)+$/", r"/\w+\s*\w+!/", "/.*a.*b/", "/(a?){30}b/")),
        *((pattern, "is allowed") for pattern in (r"/(\w)\1/", r"/a\K/", "/(?=a)a/", "/(?m)a/", "/a+*/", r"/\g<0>/")),
        ("/(a|aa){20}b/", "too many alternatives"),
        ("/(a/", "not a regular expression"),
        ("/a)|(b/", "not a regular expression"),
        ("/a.b/s", "flags"),
    ],
)
def test_a_pattern_that_could_do_harm_is_refused(pattern, message):
    with pytest.raises(ValueError, match=message):
        ignored_pattern(pattern)


ITEMS = st.tuples(
    st.sampled_from(["a", "b", r"\w", ".", " ", "(a|b )", "|a"]), st.sampled_from(["", "+", "*", "?", "+?"])
)


@settings(max_examples=150)
@given(st.lists(ITEMS.map("".join), min_size=1, max_size=3).map("".join), st.text("ab \n", max_size=12))
def test_an_allowed_pattern_means_what_it_does_in_python(pattern, text):
    try:
        found = blanked(text, f"/{pattern}/")
    except ValueError:
        return
    assert found == re.sub(pattern, "_", text)


@pytest.mark.parametrize("entry", [r"/x|\w+@\w+/", r"/.*(x|y|z)!/", r"/^a\w*b\d+/"])
def test_an_allowed_pattern_gets_through_a_long_run(entry):
    assert blanked("a" * 300_000, entry) == "a" * 300_000


def test_the_rest_of_an_address_is_not_learned():
    texts = without_ignored(["Ask ann.lee@example.org, Patient 1234567 Bo"], [r"/@\w+/", r"/patient \d+ \w+/"])
    assert list(count_words(texts)) == ["ask"]


def test_what_is_ignored_is_saved_nowhere_but_in_the_tokenizers_rule(rows, tmp_path):
    signed = [row | {"text": f"{row['text']} Patient: Quorvalda. Mizzenthrope clinic"} for row in rows[:30]]
    train_artree(signed, tmp_path, ignore=[r"/patient: \w+/", "Mizzenthrope clinic"])
    saved = {path.name: path.read_bytes().lower() for path in tmp_path.iterdir()}
    assert not [name for name, content in saved.items() if b"quorv" in content]
    assert [name for name, content in saved.items() if b"mizzenthrope" in content] == ["tokenizer.json"]
    assert saved["tokenizer.json"].count(b"mizzenthrope") == 1


def test_the_slow_pattern_of_an_older_model_gives_an_ordinary_error():
    tokenizer = classifier_tokenizer_for([], 100)
    tokenizer.backend_tokenizer.normalizer = normalizers.Replace(Regex(r"regards,?(\s*\w+)+$"), "")
    with pytest.raises(ValueError, match="--ignore pattern"):
        encode_truncated(tokenizer, ["regards to the whole team at your wonderful manchester office!"])
