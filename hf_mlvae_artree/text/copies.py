"""Group texts that are copies or near copies, so that none is scored by a model that trained on another of its group.

Two texts are near copies if they have the same words once noise and boilerplate are left out, or if they are long and
have most of their bigrams in common.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, count

import numpy as np

from ..configuration.token_kinds import UNSPACED
from .ignoring import without_ignored

# A clause or a bigram is boilerplate if this share of the different texts hold it, and at least this many. It is far
# above the share of one text's copies, and far below that of a greeting or a signature.
_BOILERPLATE_SHARE, _BOILERPLATE_TEXTS = 0.02, 10
_FEWEST_WORDS = 3  # that must be left without the boilerplate. Fewer are a name or a date, and not the message.
# Texts are similar if the bigrams that they share outnumber the others by this many. A replaced word changes four
# bigrams, so it makes another text of one that has up to eleven words.
_MARGIN = 7
_BANDS = 12  # of two MinHashes each. Texts that share half of their bigrams agree in a band 97% of the time.
_UNSPACED_WINDOW = 5  # letters that stand for a word, in a script without spaces

# Soft hyphens, zero-width marks, and the dot that a Turkish capital İ leaves when it is folded.
_UNSEEN = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff\ufe0f\u0307]")
_FORWARDING = re.compile(r"\A(?:\s*+(?:rt\b:?|(?:re|fwd?|aw|wg|sv|tr|rv|отв|回复|转发) ?:))+")
_CLUE = re.compile(r"[\d@]|://|www\.")  # without which a text holds no reference
_ASCII_RUN = re.compile(r"[\d!-'*-Z\\^-~]++")  # up to a space or a bracket
# Three digits, a code such as #7 or ops-42, a user or an address. Smaller numbers are words, as in "1 star".
_REFERENCE = re.compile(r"\d\D*+\d\D*+\d|(?:#|[a-z]-)\d|@\w|://|www\.")
_DATE = re.compile(r"\b(?:\d\d?\w{0,2}\.? \w{3,9}|\w{3,9} \d\d?\w{0,2}),? (?:19|20)\d\d\b")  # with the month's name
_TAG = re.compile(r"[\[(][^\[\]()]{0,20}\0[^\[\]()]{0,20}[\])]")  # brackets around a reference, as in [ref 1234]
_CLAUSE_END = re.compile(r"[\0\n\x1f.!?,;:()\[\]{}|<>–—。、「」【】।؟،]+|-(?:-+| )")
_OTHER_MARKS = re.compile(r"[\"#*/\\_~“”„«»¿¡-]")
_APOSTROPHES = re.compile("['’‘`ʼ]")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")


def copy_key(text: str) -> str:
    """What all exact copies of a text share, whatever their case, spacing or Unicode form.

    >>> copy_key("Café  au lait !") == copy_key("CAFE\u0301 au Lait!")
    True
    """
    return "".join(_caseless(text).split())


def near_copy_key(text: str) -> str:
    """What copies share that differ only in what one text shows to be noise: references, punctuation, "RT", "Fwd:"."""
    return "".join("".join(_clauses(text)).split())


def near_copy_groups(texts: Sequence[str], ignore: Sequence[str] = ()) -> list[int]:
    """For each text, the index of the first text of its group. `ignore` holds the entries of --ignore.

    Time and memory grow in proportion to the number of words.

    >>> near_copy_groups(["Block my card", "Fwd: block my card! [ref 48213]", "Unblock my card"])
    [0, 0, 2]
    """
    exact = first_equal(map(copy_key, texts))
    firsts = sorted(set(exact))
    clauses = [_clauses(text) for text in without_ignored([texts[row] for row in firsts], ignore)]
    messages = _without_boilerplate(clauses)
    same = first_equal("".join(message.split()) for message in messages)
    different = sorted(set(same))
    leaders = _similar_leaders([messages[place] for place in different])
    leader_of = {place: firsts[different[leader]] for place, leader in zip(different, leaders, strict=True)}
    group_of = {row: leader_of[place] for row, place in zip(firsts, same, strict=True)}
    return [group_of[row] for row in exact]


def first_equal(keys: Iterable[Hashable]) -> list[int]:
    """For each key, the index of the first one that equals it."""
    firsts: dict[Hashable, int] = {}
    return [firsts.setdefault(key, index) for index, key in enumerate(keys)]


def _caseless(text: str) -> str:
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", text).upper().casefold()
    return _UNSEEN.sub("", unicodedata.normalize("NFKC", folded)).lower()


def _clauses(text: str) -> list[str]:
    """The stretches of words between punctuation and references. A text that has no words is one clause."""
    text = _caseless(text)
    plain = text
    if _CLUE.search(plain):
        plain = _DATE.sub("\0", plain)
        plain = _ASCII_RUN.sub(lambda run: "\0" if _REFERENCE.search(run[0]) else run[0], plain)
        plain = _TAG.sub("\0", plain)
    plain = _APOSTROPHES.sub("", _FORWARDING.sub("", plain.lstrip("\0 ")))
    plain = _OTHER_MARKS.sub(" ", _CLAUSE_END.sub("\0", plain))
    clauses = (" ".join(clause.split()) for clause in plain.split("\0"))
    return [clause for clause in clauses if clause] or [text]


def _words(text: str) -> list[str]:
    """In a script without spaces, each window of a few letters counts as a word."""
    if text.isascii():
        return text.split()

    def windows(run: re.Match[str]) -> str:
        letters = run[0]
        starts = range(max(len(letters) - _UNSPACED_WINDOW, 0) + 1)
        return "".join(f" {letters[start : start + _UNSPACED_WINDOW]} " for start in starts)

    return _UNSPACED_RUN.sub(windows, text).split()


def _boilerplate_count(texts: int) -> float:
    return max(_BOILERPLATE_SHARE * texts, _BOILERPLATE_TEXTS)


def _without_boilerplate(clauses: list[list[str]]) -> list[str]:
    """Each text's clauses joined, but for those that many texts hold, such as a tag, a greeting or a signature."""
    different = set(map(frozenset, clauses))
    counts, least = Counter(chain.from_iterable(different)), _boilerplate_count(len(different))
    messages = []
    for own in clauses:
        rare = [clause for clause in own if counts[clause] < least]
        if len(rare) < len(own) and len(_words(" ".join(rare))) < _FEWEST_WORDS:
            rare = own
        messages.append(" ".join(rare))
    return messages


def _similar_leaders(texts: list[str]) -> list[int]:
    """For each text, an earlier one that it is similar to, or else its own index.

    A text is compared only with the leaders of groups, so no chain of small changes joins texts that are unlike.
    """
    bigrams, edges = _rare_bigrams(texts)
    leaders = list(range(len(texts)))
    leader_in: dict[int, int] = {}  # the latest leader in each bucket
    for text, buckets in _shared_buckets(bigrams, edges):
        own = set(bigrams[edges[text] : edges[text + 1]].tolist())
        for leader in sorted({leader_in[bucket] for bucket in buckets if bucket in leader_in}):
            other = set(bigrams[edges[leader] : edges[leader + 1]].tolist())
            if len(own & other) >= len(own ^ other) + _MARGIN:
                leaders[text] = leader
                break
        else:
            leader_in.update(dict.fromkeys(buckets, text))
    return leaders


def _rare_bigrams(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the bigrams that are no boilerplate, text after text, and the edges between the texts.

    A text's start and end count as words, so that its first and last word weigh as much as the others.
    """
    word_ids: dict[str, int] = defaultdict(count().__next__)
    ids, lengths = [word_ids[""]], []  # the empty word stands between two texts
    for text in texts:
        words = [*_words(text), ""]
        ids += map(word_ids.__getitem__, words)
        lengths.append(len(words))
    sequence = np.array(ids, np.int64)
    kinds, bigrams = np.unique(sequence[:-1] * len(word_ids) + sequence[1:], return_inverse=True)
    held = np.sort(np.arange(len(texts)).repeat(lengths) * len(kinds) + bigrams)
    owners, bigrams = np.divmod(held[np.diff(held, prepend=-1) > 0], len(kinds))  # each once for a text
    is_rare = np.bincount(bigrams)[bigrams] < _boilerplate_count(len(texts))
    return bigrams[is_rare], np.searchsorted(owners[is_rare], np.arange(len(texts) + 1))


def _shared_buckets(bigrams: np.ndarray, edges: np.ndarray) -> Iterable[tuple[int, list[int]]]:
    """Locality-sensitive hashing: each text that shares a bucket with another, and its bucket in each band."""
    texts = np.flatnonzero(np.diff(edges))
    if not len(texts):
        return []
    random, kinds = np.random.default_rng(0), bigrams.max() + 1
    buckets = np.zeros((len(texts), _BANDS), np.int64)
    for band in range(_BANDS):
        for hashes in random.integers(2**61, size=(2, kinds)):
            buckets[:, band] += np.minimum.reduceat(hashes[bigrams], edges[texts])
    _, places, sizes = np.unique(buckets.ravel(), return_inverse=True, return_counts=True)
    is_shared = (sizes[places].reshape(buckets.shape) > 1).any(axis=1)
    is_wanted = is_shared & (np.diff(edges)[texts] >= _MARGIN)
    return zip(texts[is_wanted].tolist(), buckets[is_wanted].tolist(), strict=True)
