"""Restyle whole texts: choose the sentences and words to edit, and keep only the results that have the style."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...modeling.mlvae.models import MLVAEForCausalLM
from ...text.batches import chunks
from ...text.limits import encode_truncated
from ..sentences import sentence_spans
from ..writing.writer import Writer
from .judges import Judge
from .language_models import MaskedModel, OwnModel, Proposer
from .search import Search
from .sentence import Sentence
from .words import Edit, Word, edited, is_word, words_of

_CODE_LENGTH = 0.7  # of the code under which the decoder reads, in lengths of the direction
_MOST_WORDS = 48  # a longer sentence is edited in parts
_SENTENCES_AT_ONCE = 64

# These were chosen on validation texts.
_CLEAR_ODDS = 3.0  # the log odds against the style from which a sentence is edited
_LIKELY_ODDS = 1.1  # the same in a second round, for a text that still lacks the style
_TURNED_ODDS = 2.0  # the log odds for the style that an edited sentence must reach, or it stays as it was
# How far a word by itself must speak against the style, as a share of how far the vocabulary's worst words do:
_WORST_WORDS = 0.01  # the share of the vocabulary that counts as the worst
_STYLE_WORD = 0.3  # to be changed at all
_PLAIN_SIGN = 0.5  # to have to be changed, even if it has a capital like a name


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
        model: The ml-VAE.
        tokenizer: Its tokenizer.
        direction: Toward the style, (1, latent).
        judge: Of the style.
        writer: A masked language model that proposes the words in the ml-VAE's place.
    """

    def __init__(
        self,
        model: MLVAEForCausalLM,
        tokenizer: PreTrainedTokenizerFast,
        direction: Tensor,
        judge: Judge,
        writer: Writer | None,
    ) -> None:
        self.judge, self.writer = judge, writer
        self.reader = OwnModel(model, tokenizer, _CODE_LENGTH * direction)

    def style(self, texts: list[str]) -> tuple[list[float], list[bool]]:
        """The probability that each text has the style, and whether it was truncated. A blank text gets 0.5."""
        encodings, is_truncated = encode_truncated(self.reader.tokenizer, texts)
        read = [
            text[: max(end for _, end in encoding.offsets)] if is_cut else text
            for text, encoding, is_cut in zip(texts, encodings, is_truncated, strict=True)
        ]
        probabilities = torch.tensor(self.judge(read)).sigmoid().tolist()
        return [value if text.strip() else 0.5 for text, value in zip(texts, probabilities, strict=True)], is_truncated

    def restyle(self, texts: list[str], strength: float) -> list[Restyling]:
        """One result for each text. `strength` is not negative."""
        if self.writer is not None and not self.writer.is_masked:
            raise ValueError(
                "A causal language model cannot restyle, since it sees only one side of a word. Give a masked one as "
                "the writer, such as distilbert/distilroberta-base, or none."
            )
        results = [
            Restyling(text, [], before, before, before > 0.5, is_truncated)
            for text, before, is_truncated in zip(texts, *self.style(texts), strict=True)
        ]
        if not strength:
            return results
        pending = {index: list(self._sentences(text)) for index, text in enumerate(texts)}
        sentences = list(chain(*pending.values()))
        for sentence, odds in zip(sentences, self.judge([own.text(own.draft) for own in sentences]), strict=True):
            sentence.odds = odds
        for least_odds in (_CLEAR_ODDS, _LIKELY_ODDS):
            self._search([own for own in chain(*pending.values()) if -own.odds * strength > least_odds], strength)
            edits = {index: _edits_that_turn(own) for index, own in pending.items()}
            drafts = [edited(texts[index], own) for index, own in edits.items()]
            for index, draft, after in zip(edits, drafts, self.style(drafts)[0], strict=True):
                if after > 0.5:
                    results[index] = results[index]._replace(text=draft, edits=edits[index], after=after, done=True)
                    del pending[index]
        return results

    def _sentences(self, text: str) -> Iterator[Sentence]:
        reader = self.reader
        for span in sentence_spans(reader.tokenizer, reader.model.config.sentence_end_token_ids, text):
            for words in chunks(words_of(text, *span), _MOST_WORDS):
                yield Sentence(words, reader.vocabulary.is_english)

    def _search(self, sentences: list[Sentence], strength: float) -> None:
        """Search for drafts of the sentences that have not had their turn."""
        for batch in chunks([sentence for sentence in sentences if not sentence.may_change], _SENTENCES_AT_ONCE):
            for sentence in batch:
                self._mark_style_words(sentence, strength)
            Search(self.judge, self._proposer, self._word_odds, self.reader, strength).run(batch)

    def _mark_style_words(self, sentence: Sentence, strength: float) -> None:
        """Only the words that speak for another style may change. Numbers stay, and so do nearly all names."""
        usual, worst = self._usual_and_worst_odds
        first = next((word for word in sentence.words if is_word(word.text)), None)
        for word, odds in zip(sentence.words, self.judge([word.text.lower() for word in sentence.words]), strict=True):
            is_plain_sign = usual - odds > _PLAIN_SIGN * (usual - worst)
            if not is_word(word.text):
                may_change = False
            elif self._looks_like_a_name(word, word is first):
                may_change = is_plain_sign and (word.text[1:].islower() or word.text.isupper())  # not "McAllister"
            else:
                may_change = (usual - odds) * strength > _STYLE_WORD * (usual - worst)
            sentence.may_change.append(may_change)
            sentence.must_change.append(may_change and is_plain_sign)

    def _looks_like_a_name(self, word: Word, is_first: bool) -> bool:
        """A capital shows a name. Where the word opens the sentence or is shouted, it must be a rare one too."""
        stem = re.split("['’-]", word.text)[0]
        if word.text == word.text.lower() or stem == "I":
            return False
        is_common = stem.lower() in self.reader.vocabulary.words
        return not (is_common and (is_first or stem.isupper()))

    @cached_property
    def _proposer(self) -> Proposer:
        return self.reader if self.writer is None else MaskedModel(*self.writer)

    @cached_property
    def _word_odds(self) -> Tensor:
        """The judge's log odds for each word that may be proposed."""
        return torch.tensor(self.judge(list(self._proposer.vocabulary.words)))

    @cached_property
    def _usual_and_worst_odds(self) -> list[float]:
        """The judge's log odds for the ml-VAE's median word, and for those that speak most against the style."""
        odds = torch.tensor(self.judge(["", *self.reader.vocabulary.words]))
        return odds.quantile(torch.tensor([0.5, _WORST_WORDS])).tolist()


def _edits_that_turn(sentences: list[Sentence]) -> list[Edit]:
    turned = [sentence for sentence in sentences if sentence.odds > _TURNED_ODDS and not sentence.keeps_old_style]
    return [edit for sentence in turned for edit in sentence.edits()]
