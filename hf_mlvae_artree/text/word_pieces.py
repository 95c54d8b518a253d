"""The tokenizer of classifiers: WordPiece over given tokens, and over those that the texts need besides.

Nothing in it looks past a space, so a text may be tokenized a space-separated chunk at a time. Its saved settings say
so under `splits_at_spaces`.
"""

import json
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, repeat
from typing import TYPE_CHECKING

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from ..configuration.token_kinds import UNSPACED
from .fields import FIELD_SEPARATOR
from .limits import MAX_TOKENS
from .private import without_private
from .sentence_ends import ABBREVIATIONS, END_MARKS

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

PAD, BOS, EOS, LINE_BREAK, UNKNOWN = "[PAD]", "[BOS]", "[EOS]", "\n", "[UNK]"
CONTINUES = "##"
IGNORED = "\ufdd0"  # takes the place of what a model ignores. It never gets a token, so it is read as unknown.
END_TOKENS = (LINE_BREAK, FIELD_SEPARATOR, *dict.fromkeys(unicodedata.normalize("NFKC", END_MARKS)))
# A contraction is a word and one of these, so that "isn't" and "don't" share what makes them negative.
ENDINGS = {"'t": "not", "'s": "s", "'d": "would", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", ".": "."}

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]&&[^{UNSPACED}]]"
_ABBREVIATION = "|".join(sorted({re.escape(words.split()[-1].lower()) for words in ABBREVIATIONS}))
_WORDS = "|".join(
    [
        rf"(?:{_ABBREVIATION})\.|\d{{1,12}}\.\d{{1,12}}",  # a dot that ends no sentence
        rf"{_LETTER}{{1,48}}(?:'(?:[tsdm]|re|ve|ll)\b)?",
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
_UNSPACED = re.compile(f"[{UNSPACED}]")
_WORD_START = "▁"
_LEAST_COUNT = 3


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
    letters = "".join(letter for letter in pieces if letter in ordered and _UNSPACED.match(letter))
    tokenizer.pre_tokenizer = _word_splitter(letters or "一")
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{BOS} $A {EOS}", pair=f"{BOS} $A {EOS} $B:1 {EOS}:1", special_tokens=[(BOS, 1), (EOS, 2)]
    )
    return tokenizer


def _word_splitter(unspaced_letters: str) -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Split(Regex(_WORDS.replace("UNSPACED", unspaced_letters)), "removed", invert=True)


def classifier_tokenizer(tokens: Iterable[str], limit: int = MAX_TOKENS) -> "PreTrainedTokenizerFast":
    """The same for transformers. It truncates a text at `limit` tokens."""
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(
        tokenizer_object=word_piece_tokenizer(tokens),
        pad_token=PAD,
        bos_token=BOS,
        eos_token=EOS,
        unk_token=UNKNOWN,
        model_max_length=limit,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        splits_at_spaces=True,
    )


def classifier_tokenizer_for(
    texts: Iterable[str], vocab_size: int, whole_words: Iterable[str] = ()
) -> "PreTrainedTokenizerFast":
    """A tokenizer with a token for each of `whole_words`, and up to `vocab_size` that it learns from the texts."""
    known = list(dict.fromkeys(chain.from_iterable(map(split_words, whole_words))))
    return classifier_tokenizer([*known, *learn_tokens(count_words(texts), known, vocab_size)])


def folded(word: str) -> str:
    """The word as the tokenizer spells it."""
    return word.lower() if word.isascii() and word.isalnum() else _folding().normalize_str(word)


_splitter = cache(lambda: _word_splitter(UNSPACED))


def split_words(text: str) -> list[str]:
    """The words of a text, as the tokenizer spells and splits them before it looks for pieces."""
    return [word for word, _ in _splitter().pre_tokenize_str(_folding().normalize_str(text))]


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
        if (stem := word.partition("'")[0]) not in whole:
            lacking[stem] += count
    # BPE with a mark of our own, since ties make the WordPiece trainer's result differ from run to run.
    learner = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=most, min_frequency=_LEAST_COUNT, show_progress=False)
    learner.train_from_iterator(
        chain.from_iterable(repeat(_WORD_START + word, min(count, 100)) for word, count in lacking.items()), trainer
    )
    characters = sorted(set(string.ascii_lowercase + string.digits + string.punctuation).union(*counts) - {IGNORED})
    merged = ("".join(pair) for pair in json.loads(learner.to_str())["model"]["merges"])
    pieces = (piece[1:] if piece.startswith(_WORD_START) else CONTINUES + piece for piece in merged)
    learned = dict.fromkeys([*characters, *(CONTINUES + character for character in characters), *pieces])
    return [token for token in learned if token and token not in whole]
