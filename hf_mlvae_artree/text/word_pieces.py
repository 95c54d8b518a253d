"""The tokenizer of new classifiers: WordPiece over given tokens, and over those that the texts need besides.

One regular expression cuts a text into words. It looks past a space only at a line break, so a text of one line may be
tokenized a space-separated chunk at a time.
"""

import json
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, repeat

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

PAD, BOS, EOS, LINE_BREAK, UNKNOWN = "[PAD]", "[BOS]", "[EOS]", "\n", "[UNK]"
CONTINUES = "##"
SENTENCE_ENDS = (LINE_BREAK, *".!?。।॥؟۔։።")
# A contraction is a word and one of these, so that "isn't" and "don't" share what makes them negative.
ENDINGS = {"'t": "not", "'s": "s", "'d": "would", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", ".": "."}

_LETTER = r"[[\p{L}\p{M}\p{N}]&&[^\p{Han}]]"
_WORDS = "|".join(
    [
        r"(?:mrs?|ms|dr|prof|jr|vs|e\.g|i\.e|u\.s|[ap]\.m)\.|\d{1,12}\.\d{1,12}",  # a dot that ends no sentence
        rf"{_LETTER}{{1,48}}(?:'(?:[tsdm]|re|ve|ll)\b)?",
        r"[^\s\p{Cc}\p{Cf}]",
        r"\n(?=[ \t\r]{0,16}(?:\n|(?:[-*•]|\d{1,2}[.)])[ \t]))",  # before a blank line or a list item
    ]
)
_FOLDING = normalizers.Sequence(
    [
        normalizers.NFKD(),
        normalizers.Lowercase(),
        normalizers.Replace(Regex(r"[\u0300-\u036f](?<=[a-z].|[a-z][\u0300-\u036f].)|\ufe0f"), ""),
        normalizers.Replace(Regex("[‘’`]"), "'"),
    ]
)
_WORD_START = "▁"
_LEAST_COUNT = 3


def word_piece_tokenizer(tokens: Iterable[str] = ()) -> Tokenizer:
    """Case, Latin accents and curly apostrophes make no difference to it. The special tokens get the first ids."""
    endings = (CONTINUES + ending for ending in ENDINGS)
    ordered = dict.fromkeys([PAD, BOS, EOS, LINE_BREAK, UNKNOWN, *SENTENCE_ENDS, *endings, *tokens])
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(ordered)}, unk_token=UNKNOWN))
    tokenizer.normalizer = _FOLDING
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORDS), "removed", invert=True)
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{BOS} $A {EOS}", pair=f"{BOS} $A {EOS} $B:1 {EOS}:1", special_tokens=[(BOS, 1), (EOS, 2)]
    )
    return tokenizer


def folded(word: str) -> str:
    """As the tokenizer spells it."""
    return word.lower() if word.isascii() and word.isalnum() else _FOLDING.normalize_str(word)


def reads_chunks_alone(tokenizer: Tokenizer) -> bool:
    """Whether this is such a tokenizer, which gives a chunk of a line the same tokens whatever stands beside it."""
    ours = word_piece_tokenizer()
    parts = ("normalizer", "pre_tokenizer", "post_processor")
    return all(_state(getattr(tokenizer, part)) == _state(getattr(ours, part)) for part in parts)


def _state(part: object) -> object:
    return part and part.__getstate__()


def count_words(texts: Iterable[str]) -> Counter[str]:
    """As the tokenizer spells and cuts them."""
    tokenizer, counts = word_piece_tokenizer(), Counter[str]()
    for chunk, count in Counter(chain.from_iterable(map(str.split, texts))).items():
        for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(folded(chunk)):
            counts[word] += count
    return counts


def learn_tokens(counts: Counter[str], known: Sequence[str], most: int) -> list[str]:
    """What `known` lacks: each character of ASCII and of the words, and up to `most` frequent words and pieces."""
    whole = set(known)
    lacking = {word.partition("'")[0]: count for word, count in counts.items() if word.partition("'")[0] not in whole}
    # BPE with a mark of our own, since ties make the WordPiece trainer's result differ from run to run.
    learner = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=most, min_frequency=_LEAST_COUNT, show_progress=False)
    learner.train_from_iterator(
        chain.from_iterable(repeat(_WORD_START + word, min(count, 100)) for word, count in lacking.items()), trainer
    )
    characters = sorted(set(string.ascii_lowercase + string.digits + string.punctuation).union(*counts))
    merged = ("".join(pair) for pair in json.loads(learner.to_str())["model"]["merges"])
    pieces = (piece[1:] if piece.startswith(_WORD_START) else CONTINUES + piece for piece in merged)
    learned = dict.fromkeys([*characters, *(CONTINUES + character for character in characters), *pieces])
    return [token for token in learned if token and token not in whole]
