"""Where sentences end: the one definition that the tokenizers of both families are built from."""

import re
from typing import Any

# The full stop after one of these ends no sentence. Each is spelled without that last full stop.
ABBREVIATIONS = (
    *("e.g", "i.e", "et al", "vs", "cf", "approx", "resp", "U.S", "a.m", "p.m"),
    *("Fig", "Figs", "fig", "figs", "Eq", "Eqs", "eq", "eqs", "Ref", "Refs", "ref", "refs", "Sec"),
    *("Dr", "Mr", "Mrs", "Ms", "Prof", "St", "Jr"),
)
_WIDE_MARKS = "。！？"  # Chinese and Japanese
_OTHER_MARKS = "।॥؟۔։።፧။។"  # Devanagari, Arabic, Urdu, Armenian, Ethiopic, Burmese and Khmer
END_MARKS = f".!?{_WIDE_MARKS}{_OTHER_MARKS}"

_ABBREVIATION = "|".join(r"\s".join(map(re.escape, words.split())) for words in ABBREVIATIONS)
_FULL_STOP = rf"(?<!\b(?:{_ABBREVIATION}))(?<!^[ \t]{{0,8}}\d{{1,2}})\."  # not the one that numbers a list's item
_CLOSERS = r"""["'”’»)\]]{0,3}"""
_BULLET = r"(?:(?:[-*+–—]|\d{1,2}[.)]|[a-z]\))[ \t]|[•◦▪‣●])"
_SPACES = r"[^\S\n]*+"

# A pattern for the `tokenizers` library (Oniguruma), which Python's `re` cannot read. It reads text whose white
# space is as typed. `\K` makes each match empty, after the sentence's last character.
# One mark is matched, as `[.!?]+` is quadratic on a run of dots.
SENTENCE_ENDS = "|".join(
    [
        rf"(?:[!?]|{_FULL_STOP}){_CLOSERS}\K(?=\s|\z)",
        r"(?<=\p{Ll}\p{Ll}|[.!?])[.!?]\K(?=\p{Lu}\p{Ll}|I\b|A\s)",  # the space is missing
        rf"[{_WIDE_MARKS}][」』”）]?+\K(?![{_WIDE_MARKS}])",
        rf"[{_OTHER_MARKS}](?>{_CLOSERS})\K(?![.!?{_OTHER_MARKS}])",
        rf"\S\K(?={_SPACES}\n{_SPACES}(?:\n\s*+\S|{_BULLET}))",  # before a blank line or a list's item
    ]
)

_CLOSING = r"""["')\]”’»]*"""
_END_TOKEN = re.compile(rf"(##)?\s*{_CLOSING}[{END_MARKS}…]+{_CLOSING}\s*")


def sentence_end_ids(tokenizer: Any) -> list[int]:
    """The marker, if a transformers tokenizer puts one after each sentence, or else all its tokens of end marks."""
    stop, exclamation = (tokenizer.encode(text, add_special_tokens=False)[-1] for text in ("A.", "A!"))
    if stop == exclamation:
        return [stop]
    spellings = tokenizer.backend_tokenizer.decode_batch([[token_id] for token_id in range(len(tokenizer))])
    return [token_id for token_id, spelling in enumerate(spellings) if _END_TOKEN.fullmatch(spelling)]
