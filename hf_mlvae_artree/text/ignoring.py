"""Make a classifier's tokenizer read some words, phrases and patterns as unknown, wherever it runs."""

import re
from collections.abc import Sequence
from typing import Any

from tokenizers import Regex, normalizers

from ..configuration.token_kinds import UNSPACED
from .fields import FIELD_SEPARATOR
from .word_pieces import IGNORED, folded

_SPACED_LETTER = re.compile(rf"(?![{UNSPACED}])[^\W_]")
_IN_A_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]&&[^{UNSPACED}]]"


def ignored_pattern(entry: str) -> str:
    """The regular expression for a word, a phrase or a /pattern/. It reads the text in lower case."""
    if len(entry) > 2 and entry[0] == entry[-1] == "/":
        try:
            Regex(pattern := f"(?i:{entry[1:-1]})")
            is_ever_empty = any(not found[0] for text in ("", f"a1 {entry}\n") for found in re.finditer(pattern, text))
        except re.error:
            is_ever_empty = False  # the tokenizer reads some patterns, such as \p{L}, that Python does not
        except Exception as error:
            raise ValueError(f"--ignore {entry} is not a regular expression: {error}.") from None
        if is_ever_empty:
            raise ValueError(f"--ignore {entry} matches where there is no text: write + for *, or the like.")
        return pattern
    if not (words := folded(entry).split()):
        raise ValueError("--ignore needs a word, a phrase or a /pattern/.")
    before = f"(?<!{_IN_A_WORD})" if _SPACED_LETTER.match(words[0][0]) else ""
    after = f"(?!{_IN_A_WORD})" if _SPACED_LETTER.match(words[-1][-1]) else ""
    return before + r"\s+".join(map(re.escape, words)) + after


def add_ignored(tokenizer: Any, entries: Sequence[str]) -> None:
    """Change a transformers tokenizer in place. Of entries that begin at the same place, the longest comes first."""
    backend = tokenizer.backend_tokenizer
    if tokenizer.unk_token_id is None or backend.encode(IGNORED, add_special_tokens=False).ids != [
        tokenizer.unk_token_id
    ]:
        raise ValueError("--ignore needs a model whose tokenizer `artree train` has made.")
    pattern = "|".join(map(ignored_pattern, sorted(entries, key=len, reverse=True)))
    steps = [
        normalizers.Replace(FIELD_SEPARATOR, f"\n{FIELD_SEPARATOR}\n"),  # so that . and $ stop at a field's end
        normalizers.Replace(Regex(pattern), f" {IGNORED} "),
    ]
    backend.normalizer = normalizers.Sequence([backend.normalizer, *steps])
    tokenizer.init_kwargs["splits_at_spaces"] = tokenizer.splits_at_spaces = False
