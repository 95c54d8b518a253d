import pytest

from hf_mlvae_artree.text.fields import join_fields
from hf_mlvae_artree.text.private import without_private

SECRETS = [
    "4111111111111111",
    "4111 - 1111 - 1111 - 1111",
    "4111\u200b1111_1111\u00a01111",
    "phone:555 1234",
    "٤١١١ ١١١١ ١١١١",
    "๐๘๑-๒๓๔-๕๖๗๘",
    "４１１１－１１１１",
    "Tr0ub4dor&3",
    "P@ssw0rd",
    "пароль2024",
    "ａｂｃｄ１２３４",
    "<ann.lee@example.org>,",
    "ann@intranet",
    "ann＠example．se",
    "ann\u00ad@\u00adexample",
    "ann.lee @ example.se",
    "ann.lee [at] example.se",
    "иван@пример.рф",
    "https://example.se/reset?user=ann",
    "shop.example.co.uk",
    "10.0.0.1",
]


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("before, after", [("use ", " now"), ("请用", "谢谢"), ("ใช้", "นะ")])
def test_no_part_of_a_secret_is_left(secret, before, after):
    assert without_private(before + secret + after) == f"{before}\n{after}"


@pytest.mark.parametrize(
    "text",
    [
        "In 2024 it got 3.5 stars: mp3, covid-19, e.g. main.py",
        "Meet @ noon, @ann",
        "好，真好！…",
        "น้ำ",
        "किताबें अच्छी हैं.",
    ],
)
def test_other_text_is_untouched(text):
    assert without_private(text) == text


def test_fields_stay_apart():
    assert without_private(join_fields(["a 123", "456 b", "1234567"])) == join_fields(["a 123", "456 b", "\n"])
