"""Where a text's sentences lie, as the tokenizer marks them."""

from itertools import pairwise

from transformers import PreTrainedTokenizerFast

from ..text.limits import check_text


def sentence_spans(tokenizer: PreTrainedTokenizerFast, markers: list[int], text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the white space between them. No text is truncated."""
    encoded = tokenizer(check_text(text), return_offsets_mapping=True, verbose=False)
    offsets = encoded["offset_mapping"]
    ends = [offsets[place - 1][1] for place, token in enumerate(encoded["input_ids"]) if token in markers]
    spans = []
    for start, end in pairwise([0, *ends, len(text)]):
        sentence = text[start:end].strip()
        if sentence:
            first = text.index(sentence, start)
            spans.append((first, first + len(sentence)))
    return spans


def sentence_ids(ids: list[int], marker: int) -> list[list[int]]:
    """Split a tokenized text into sentences, without its start and end tokens. Each ends with the marker."""
    ends = [place for place, token in enumerate(ids) if token == marker]
    if ids[-2] != marker:
        ends.append(len(ids) - 1)
    return [[*ids[start + 1 : end], marker] for start, end in pairwise([0, *ends])]
