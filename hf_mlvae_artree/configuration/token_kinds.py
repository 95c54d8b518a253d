"""The per-token table that lets a model find whole words in `input_ids` alone.

The table is a string with one digit for each token, so it lives in `config.json` and survives `from_config`. A token
continues a word if it `JOINS` and the token before it `IS_OPEN`, or if it is the `TAIL` of a character.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

JOINS = 1  # starts with a letter or digit, and no word-start mark
IS_OPEN = 2  # ends with a letter or digit
TAIL = 4  # starts in the middle of a character's bytes, or with a vowel sign that belongs to the letter before
NOT_A_WORD = 8  # special tokens, markers and white space

# Thai, Lao, Burmese, Khmer, kana and Han. They are written without spaces, so each token is a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")

_ENDING = re.compile(r" ?(n't|['’](?i:s|t|d|m|re|ve|ll))")
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
# Byte-level BPE spells a printable byte as itself, and the others, in order, as the characters from U+0100.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + index): byte for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


def continues_word(before: Any, kinds: Any) -> Any:
    """For tensors or arrays of kinds: whether each token continues the word of the token before it."""
    return ((before & IS_OPEN > 0) & (kinds & JOINS > 0)) | (kinds & TAIL > 0)


def token_kinds(tokenizer: Any) -> str:
    """Make the table for a transformers tokenizer: byte-level BPE, WordPiece or SentencePiece."""
    return backend_token_kinds(tokenizer.backend_tokenizer, tokenizer.all_special_ids, tokenizer.unk_token_id)


def backend_token_kinds(backend: Any, special_ids: Iterable[int], unknown_id: int | None) -> str:
    """The same for a `tokenizers.Tokenizer`. Of its special tokens, only the unknown one is a word."""
    byte_level = "ByteLevel" in repr(backend.decoder)
    continuing = getattr(backend.model, "continuing_subword_prefix", None)

    def spelling(token: str) -> bytes:
        if byte_level and all(letter in _BYTES for letter in token):
            return bytes(_BYTES[letter] for letter in token)
        if continuing:
            return (token.removeprefix(continuing) if token.startswith(continuing) else f" {token}").encode()
        byte = _BYTE_TOKEN.fullmatch(token)
        return bytes.fromhex(byte[1]) if byte else token.replace("▁", " ").encode()

    vocabulary = backend.get_vocab()
    kinds = [NOT_A_WORD] * len(vocabulary)
    for token, token_id in vocabulary.items():
        stem = token.removeprefix(continuing or "")
        if continuing and stem.isalnum() and not UNSPACED_LETTER.search(stem):
            # The commonest case by far, as `_kind` would give it.
            kinds[token_id] = IS_OPEN if stem == token else IS_OPEN | JOINS
        else:
            kinds[token_id] = _kind(spelling(token))
    for token_id in special_ids:
        kinds[token_id] = 0 if token_id == unknown_id else NOT_A_WORD
    return "".join(map(str, kinds))


def _kind(spelling: bytes) -> int:
    if not spelling.decode(errors="replace").strip():
        return NOT_A_WORD
    # A character that is cut short is judged by its first byte: these lead the alphabets that write with spaces.
    text = spelling.decode(errors="surrogateescape")
    if 0x80 <= spelling[0] < 0xC0 or (UNSPACED_LETTER.match(text) and unicodedata.category(text[0]).startswith("M")):
        return TAIL
    last = text.rstrip("".join(map(chr, range(0xDC80, 0xDCC0))))[-1]
    kind = IS_OPEN if _is_letter(last) else 0
    if _is_letter(text[0]) or _ENDING.fullmatch(text):
        kind |= JOINS
    return kind


def _is_letter(character: str) -> bool:
    is_mark = unicodedata.category(character).startswith("M")
    is_cut_short = "\udcc3" <= character <= "\udce1" or "\udcea" <= character <= "\udced"
    return ((character.isalnum() or is_mark) and not UNSPACED_LETTER.match(character)) or is_cut_short
