"""Where a text's sentences lie, as the tokenizer marks them."""

from transformers import PreTrainedTokenizerFast

from ..text.limits import check_text


def sentence_spans(tokenizer: PreTrainedTokenizerFast, markers: list[int], text: str) -> list[tuple[int, int]]:
    """The start and end of each, without the white space between them. No text is cut at the token limit."""
    encoded = tokenizer(check_text(text), return_offsets_mapping=True, verbose=False)
    offsets, spans, start = encoded["offset_mapping"], [], 0
    ends = [offsets[place - 1][1] for place, token in enumerate(encoded["input_ids"]) if token in markers]
    for end in (*ends, len(text)):
        if sentence := text[start:end].strip():
            spans.append((first := text.index(sentence, start), first + len(sentence)))
        start = end
    return spans
