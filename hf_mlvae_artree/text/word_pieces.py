"""The tokenizer of classifiers: WordPiece over given tokens, and over those that the texts need besides.

Nothing in it looks past a space, so a text may be tokenized a space-separated chunk at a time. Its saved settings say
so under `splits_at_spaces`.
"""

import json
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from ..configuration.sentence_ends import ABBREVIATIONS, END_MARKS
from ..configuration.token_kinds import UNSPACED, UNSPACED_LETTER, backend_token_kinds
from .fields import FIELD_SEPARATOR
from .limits import MAX_TOKENS
from .private import without_private

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

PAD, BOS, EOS, LINE_BREAK, UNKNOWN = "[PAD]", "[BOS]", "[EOS]", "\n", "[UNK]"
CONTINUES = "##"
IGNORED = "\ufdd0"  # takes the place of what a model ignores. It never gets a token, so it is read as unknown.
END_TOKENS = (LINE_BREAK, FIELD_SEPARATOR, *dict.fromkeys(unicodedata.normalize("NFKC", END_MARKS)))
# A contraction is a word and one of these, so that "isn't" and "don't" share what makes them negative.
ENDINGS = {"'t": "not", "'s": "s", "'d": "would", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", ".": "."}
SPACED_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]&&[^{UNSPACED}]]"  # or digit, for the tokenizer's engine

_ABBREVIATION = "|".join(sorted({re.escape(words.split()[-1].lower()) for words in ABBREVIATIONS}))
_WORDS = "|".join(
    [
        rf"(?:{_ABBREVIATION})\.|\d{{1,12}}\.\d{{1,12}}",  # a dot that ends no sentence
        rf"{SPACED_LETTER}{{1,48}}(?:'(?:[tsdm]|re|ve|ll)\b)?",
        r"[[\p{L}\p{M}]&&[UNSPACED]]{1,48}",  # which the vocabulary cuts into words
        rf"[^\s\p{{Cc}}]|{FIELD_SEPARATOR}",
        r"\n(?=[\r\n\t \-*•]|\d{1,2}[.)]|\z)",  # before a blank line, an indented one or a list item
    ]
)
_APOSTROPHES = r"[‘’`´ʼ′＇]|&(?:#0?39|#x27|#8217|apos|rsquo);"
_LOST_APOSTROPHE = r"\b(?:is|are|was|were|do|does|did|has|have|had|could|would|should|must|need|ai|ca|wo)n\K(?=t\b)"
_SAME_MARKS = {"…": ".", "‼": "!", "[⁇⁉⁈]": "?"}
_SAME_LETTERS = {"i\u0307|ı": "i", "ς": "σ", "ß": "ss"}  # as their capitals are typed
_KEPT_WHOLE = "\u0e33\u0eb3\u0edc\u0edd"  # Thai and Lao letters that NFKC takes apart
_WORD_START = "▁"
_LEAST_COUNT = 3  # of a piece that is learned, so that one text alone gives none
_MOST_REPEATS = 100  # of a word for the learner. Its pieces are learned by then, and more would only take time.
_WIDEST_UNSPACED = 8  # columns: four Han characters or eight Thai letters. Longer tokens cost no accuracy to leave out.
_SPECIAL_TOKENS = {"pad_token": PAD, "bos_token": BOS, "eos_token": EOS, "unk_token": UNKNOWN}


@cache
def _folding() -> normalizers.Normalizer:
    """Case, invisible marks and the kind of apostrophe make no difference. Accents do, since they make other words."""
    before = {r"[\p{Cf}\p{Variation_Selector}\u0640]": "", _APOSTROPHES: "'", **_SAME_MARKS, _compound_signs(): "¤"}
    rejoined = {unicodedata.normalize("NFKC", letter): letter for letter in _KEPT_WHOLE}
    after = {**_SAME_LETTERS, **rejoined, _LOST_APOSTROPHE: "'"}
    first, last = ([normalizers.Replace(Regex(old), new) for old, new in part.items()] for part in (before, after))
    return normalizers.Sequence([*first, normalizers.NFKC(), normalizers.Lowercase(), *last])


def _compound_signs() -> str:
    """A pattern for the characters, such as ½ and ℃, that NFKC would turn into several words in the same place."""
    signs = map(
        chr, chain(range(0xA0, 0x3400), range(0xFB00, 0x10000), range(0x1D100, 0x1D200), range(0x1F100, 0x1F300))
    )
    word = re.compile(rf"(?:(?![{UNSPACED}])[^\W_]|[\u0300-\u0dff\u0f00-\u0fff])+|.")
    compound = (sign for sign in signs if not word.fullmatch(unicodedata.normalize("NFKC", sign)))
    return f"[{''.join(sign for sign in compound if sign not in _KEPT_WHOLE)}]"


def word_piece_tokenizer(tokens: Iterable[str] = ()) -> Tokenizer:
    """A `tokenizers` tokenizer with these tokens, after the special ones and those that end sentences and words."""
    endings = (CONTINUES + ending for ending in ENDINGS)
    ordered = dict.fromkeys([PAD, BOS, EOS, LINE_BREAK, UNKNOWN, *END_TOKENS, *endings, *tokens])
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(ordered)}, unk_token=UNKNOWN))
    tokenizer.normalizer = _folding()
    # One unknown letter would make all of its run unknown, so a run ends there.
    pieces = (token[-1] for token in ordered if len(token) == len(CONTINUES) + 1 and token.startswith(CONTINUES))
    letters = "".join(letter for letter in pieces if letter in ordered and UNSPACED_LETTER.match(letter))
    tokenizer.pre_tokenizer = _word_splitter(letters or "一")
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{BOS} $A {EOS}", pair=f"{BOS} $A {EOS} $B:1 {EOS}:1", special_tokens=[(BOS, 1), (EOS, 2)]
    )
    tokenizer.add_special_tokens(list(_SPECIAL_TOKENS.values()))
    tokenizer.encode_special_tokens = True  # or a user's "[PAD]" would be padding
    return tokenizer


@cache
def _word_splitter(unspaced_letters: str) -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Split(Regex(_WORDS.replace("UNSPACED", unspaced_letters)), "removed", invert=True)


def tokenizer_settings(limit: int = MAX_TOKENS) -> dict[str, Any]:
    """The contents of tokenizer_config.json, for a tokenizer that truncates a text at `limit` tokens."""
    return _SPECIAL_TOKENS | {
        "backend": "tokenizers",
        "tokenizer_class": "TokenizersBackend",
        "model_max_length": limit,
        "model_input_names": ["input_ids", "attention_mask"],
        "split_special_tokens": True,
        "clean_up_tokenization_spaces": False,
        "splits_at_spaces": True,
    }


def config_fields(tokenizer: Tokenizer) -> dict[str, Any]:
    """The fields of a classifier's config.json that a word-piece tokenizer settles."""
    special_ids: dict[str, Any] = {name: tokenizer.token_to_id(token) for name, token in _SPECIAL_TOKENS.items()}
    return {
        "vocab_size": tokenizer.get_vocab_size(),
        "pad_token_id": special_ids["pad_token"],
        "bos_token_id": special_ids["bos_token"],
        "eos_token_id": special_ids["eos_token"],
        "sentence_end_token_ids": [tokenizer.token_to_id(token) for token in END_TOKENS],
        "join_sentence_ends": True,
        "token_kinds": backend_token_kinds(tokenizer, special_ids.values(), special_ids["unk_token"]),
    }


def save_tokenizer(tokenizer: Tokenizer, settings: Mapping[str, Any], folder: Path) -> None:
    """Write the two files that `AutoTokenizer` opens."""
    (folder / "tokenizer.json").write_bytes(tokenizer.to_str(pretty=True).encode())
    content = json.dumps(dict(settings), indent=2, sort_keys=True, ensure_ascii=False)
    (folder / "tokenizer_config.json").write_bytes(f"{content}\n".encode())


def transformers_tokenizer(tokenizer: Tokenizer, settings: Mapping[str, Any]) -> "PreTrainedTokenizerFast":
    """What `AutoTokenizer` would open after `save_tokenizer`."""
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **settings)


def classifier_tokenizer_for(
    texts: Iterable[str], vocab_size: int, whole_words: Iterable[str] = ()
) -> "PreTrainedTokenizerFast":
    """A tokenizer with a token for each of `whole_words`, and up to `vocab_size` that it learns from the texts."""
    known = list(dict.fromkeys(chain.from_iterable(map(split_words, whole_words))))
    learned = learn_tokens(count_words(texts), known, vocab_size)
    return transformers_tokenizer(word_piece_tokenizer([*known, *learned]), tokenizer_settings())


def folded(word: str) -> str:
    """The word as the tokenizer spells it."""
    return word.lower() if word.isascii() and word.isalnum() else _folding().normalize_str(word)


def split_words(text: str) -> list[str]:
    """The words of a text, as the tokenizer spells and splits them before it looks for pieces."""
    return [word for word, _ in _word_splitter(UNSPACED).pre_tokenize_str(_folding().normalize_str(text))]


def count_words(texts: Iterable[str]) -> Counter[str]:
    """How often each word stands in the texts, outside of what may be private."""
    by_count: dict[int, list[str]] = {}  # so that the tokenizer is called a few hundred times, not once for each chunk
    for chunk, count in Counter(chain.from_iterable(without_private(text).split() for text in texts)).items():
        by_count.setdefault(count, []).append(chunk)
    counts = Counter[str]()
    for count, chunks in by_count.items():
        for word in split_words(" ".join(chunks)):
            counts[word] += count
    return counts


def learn_tokens(counts: Counter[str], known: Sequence[str], most: int) -> list[str]:
    """What `known` lacks: each character of ASCII and of the words, and up to `most` frequent words and pieces."""
    whole = set(known)
    lacking = Counter[str]()
    for word, count in counts.items():
        stem = word.partition("'")[0]
        if stem not in whole:
            lacking[stem] += count
    # BPE with a mark of our own, since ties make the WordPiece trainer's result differ from run to run.
    learner = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=most, min_frequency=_LEAST_COUNT, show_progress=False)
    repeated = (repeat(_WORD_START + word, min(count, _MOST_REPEATS)) for word, count in lacking.items())
    learner.train_from_iterator(chain.from_iterable(repeated), trainer)
    characters = sorted(set(string.ascii_lowercase + string.digits + string.punctuation).union(*counts) - {IGNORED})
    merged = ("".join(pair) for pair in json.loads(learner.to_str())["model"]["merges"])
    pieces = (piece[1:] if piece.startswith(_WORD_START) else CONTINUES + piece for piece in merged)
    learned = dict.fromkeys([*characters, *(CONTINUES + character for character in characters), *pieces])
    return [token for token in learned if token and token not in whole and _is_word_sized(token)]


def _is_word_sized(token: str) -> bool:
    """Return False for a token of a script without spaces that would show as a whole phrase in an explanation."""
    letters = token.removeprefix(CONTINUES)
    if len(letters) == 1 or not UNSPACED_LETTER.match(letters):
        return True
    starts_with_mark = unicodedata.category(letters[0]).startswith("M")  # it would join the word before it
    return not starts_with_mark and cell_len(letters) <= _WIDEST_UNSPACED
