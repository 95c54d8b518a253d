"""Which of a tokenizer's tokens end a sentence."""

import re
from typing import Any

_CLOSERS = "[\"')\\]”’»]*"
_END = re.compile(rf"(##)?\s*{_CLOSERS}[.!?…。！？।؟]+{_CLOSERS}\s*")


def sentence_end_ids(tokenizer: Any) -> list[int]:
    """The marker, if the tokenizer puts one after each sentence, or else all tokens of closing punctuation."""
    stop, exclamation = (tokenizer.encode(text, add_special_tokens=False)[-1] for text in ("A.", "A!"))
    if stop == exclamation:
        return [stop]
    spellings = tokenizer.backend_tokenizer.decode_batch([[token_id] for token_id in range(len(tokenizer))])
    return [token_id for token_id, spelling in enumerate(spellings) if _END.fullmatch(spelling)]
