"""Restyle whole texts: choose the sentences to edit, and keep only the results that have the style."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from ...text.batches import chunks
from ...text.truncation import encode_truncated
from ..sentences import sentence_spans
from .judges import Judge
from .language_models import LanguageModel
from .search import Search
from .sentence import Sentence
from .words import Edit, Word, edited, is_word, words_of

# The log odds against the style from which a sentence is edited. The second is for a text that still lacks the style.
_GATES = (3.0, 1.1)
_MOST_WORDS = 48  # a longer sentence is edited in parts
_SENTENCES_AT_ONCE = 64


class Restyling(NamedTuple):
    """What `LatentSpace.restylings` makes of one text."""

    text: str
    edits: list[Edit]
    before: float  # the probability that the given text has the style
    after: float  # and that the result has
    done: bool  # the result has the style
    truncated: bool  # `before` and `after` are those of the text's start


class Restyler:
    """Moves texts toward one style.

    Args:
        judge: Of that style.
        decoder: The ml-VAE's, under a code with that style.
        writer: A pretrained model that proposes the words in its place.
    """

    def __init__(self, judge: Judge, decoder: LanguageModel, writer: LanguageModel | None) -> None:
        self.judge, self.decoder, self.proposer = judge, decoder, writer or decoder

    def style(self, texts: list[str]) -> list[float]:
        """The probability that each text has the style. A blank text gives no sign either way."""
        odds = torch.tensor(self.judge(texts)).sigmoid().tolist()
        return [value if text.strip() else 0.5 for text, value in zip(texts, odds, strict=True)]

    def __call__(self, texts: list[str], strength: float) -> list[Restyling]:
        """One for each text. `strength` is not negative."""
        truncated = encode_truncated(self.decoder.tokenizer, texts)[1]
        results = [
            Restyling(text, [], chance, chance, chance > 0.5, is_truncated)
            for text, chance, is_truncated in zip(texts, self.style(texts), truncated, strict=True)
        ]
        pending = {index: list(self._sentences(text)) for index, text in enumerate(texts) if strength}
        sentences = list(chain(*pending.values()))
        for sentence, odds in zip(sentences, self.judge([own.text(own.draft) for own in sentences]), strict=True):
            sentence.odds = odds
        for gate in _GATES:
            self._edit([own for own in chain(*pending.values()) if own.odds * strength < -gate], strength)
            edits = [[edit for own in group if own.odds > 0 for edit in own.edits()] for group in pending.values()]
            drafts = [edited(texts[index], own) for index, own in zip(pending, edits, strict=True)]
            for index, own, draft, after in zip(list(pending), edits, drafts, self.style(drafts), strict=True):
                if after > 0.5:
                    results[index] = results[index]._replace(text=draft, edits=own, after=after, done=True)
                    del pending[index]
        return results

    def _edit(self, sentences: list[Sentence], strength: float) -> None:
        """Search for drafts of those that have not had their turn."""
        reader = self.decoder if self.proposer.is_masked else self.proposer
        for batch in chunks((self._opened(own) for own in sentences if not own.is_open), _SENTENCES_AT_ONCE):
            Search(self.judge, self.proposer, self._leanings, reader, strength).run(batch)

    @cached_property
    def _leanings(self) -> Tensor:
        """The judge's log odds for each word that may be proposed."""
        return torch.tensor(self.judge(list(self.proposer.lexis.tokens)))

    @cached_property
    def _worst_leaning(self) -> float:
        """The log odds below which a word is as plain a sign of another style as the model knows, and so no name."""
        odds = torch.tensor([0.0, *self.judge(list(self.decoder.lexis.tokens))])
        return min(odds.quantile(0.01).item() / 2, 0)

    def _sentences(self, text: str) -> Iterator[Sentence]:
        decoder = self.decoder
        for span in sentence_spans(decoder.tokenizer, decoder.model.config.sentence_end_token_ids, text):
            for words in chunks(words_of(text, *span), _MOST_WORDS):
                yield Sentence(words, decoder.lexis.is_english)

    def _opened(self, sentence: Sentence) -> Sentence:
        """Let the search change the sentence's words, except names. An insult with a capital is no name."""
        words = sentence.words
        first = next((word for word in words if is_word(word.text)), None)
        for word, leaning in zip(words, self.judge([word.text.lower() for word in words]), strict=True):
            is_name = self._looks_like_a_name(word, word is first)
            is_plain = leaning < self._worst_leaning and (word.text[1:].islower() or word.text.isupper())
            sentence.is_open.append(is_word(word.text) and (is_plain or not is_name))
            sentence.leanings.append(0.0 if is_name else leaning)  # so that it goes only if it must
        return sentence

    def _looks_like_a_name(self, word: Word, is_first: bool) -> bool:
        """A capital shows a name. Where the word opens the sentence or is shouted, it must be a rare one too."""
        stem = re.split("['’-]", word.text)[0]
        is_common = stem.lower() in self.decoder.lexis.tokens
        return word.text != word.text.lower() and stem != "I" and not (is_common and (is_first or stem.isupper()))
