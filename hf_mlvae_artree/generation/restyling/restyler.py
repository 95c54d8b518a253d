"""Find the edits that move a text along a direction."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedTokenizerFast

from ...modeling.mlvae.models import MLVAEForCausalLM
from ...text.limits import MAX_CHARACTERS
from ..sentences import sentence_spans
from .readings import Readings
from .search import Search, Source
from .vocabulary import Form, Vocabulary
from .words import Edit, Word, edit_of, edited, words_of

# These were chosen on validation texts.
_DIVERGENCE = 4.0  # nats a token, between the wanted code and the opposite one
_FIRST_REACH, _MOST_REACH = 0.7, 2.5  # in lengths of the direction
# Tried in turn until the text has crossed over: the search's force, and the wrong lean, in nats, from which a sentence
# is edited. A sentence that stands alone needs less, since it is all that the user asked for.
_TRIES, _LONE_GATE = ((1, 2.5), (3, 2.0), (15, 1.6)), 1.3
_PARAGRAPH_GOAL = 1.75  # in the prior's standard deviations: a few strong words can carry a long text's code over
_VERDICT, _VERDICT_SLOPE = 6.0, 6.0  # the encoder's say in the choice among the drafts


class Sentence(NamedTuple):
    """As it was read, and where a draft of it starts."""

    source: Source
    start: Readings

    @property
    def wrong_lean(self) -> float:
        """Of its worst word, or of them all."""
        return -min(*self.source.leans, sum(self.source.leans))


class Restyler:
    """Each sentence is judged and edited by itself. `encode` is the space's."""

    def __init__(
        self, model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, encode: Callable[[list[str]], Tensor]
    ) -> None:
        if model.outliner is not None:
            raise ValueError("ml-vae-p writes from its rows, not from the code: to restyle, train the default variant.")
        self.model, self.tokenizer, self.encode = model, tokenizer, encode
        self.vocabulary = Vocabulary(tokenizer, model.config, model.device)
        self._reach = lru_cache(self._measure_reach)

    @torch.no_grad()
    def __call__(self, text: str, direction: Tensor, strength: float) -> list[Edit]:
        """In order. `direction` is (latent,), and a negative `strength` leads the other way."""
        spans = sentence_spans(self.tokenizer, self.vocabulary.markers, text)
        if not (spans and strength and direction.any()):
            return []
        direction, strength = direction if strength > 0 else -direction, abs(strength)
        typed = (words_of(text, *span, self.vocabulary.is_common) for span in spans)
        sentences = [self._read(words, direction) for words in typed if not all(word.is_fixed for word in words)]
        goal = _PARAGRAPH_GOAL * (1 - 1 / len(spans)) * direction.norm()
        for force, gate in _TRIES:
            least = (gate if len(spans) > 1 else _LONE_GATE) / strength
            leaning = (sentence for sentence in sentences if sentence.wrong_lean > least)
            edits = [edit for own in leaning for edit in self._edits(text, own, direction, force * strength)]
            may_try_again = edits and force != _TRIES[-1][0]
            if may_try_again and self.encode([edited(text, edits)[:MAX_CHARACTERS]])[0].dot(direction) > goal:
                break
        return [edit for edit in edits if edit.old != edit.new]

    def _measure_reach(self, *values: float) -> float:
        """How far to go each way along a direction, so that a faint one and a strong one give leans of one size."""
        ends, reach = torch.tensor([[1.0], [-1.0]]) * torch.tensor(values), _FIRST_REACH
        for _ in range(2):
            divergence = Readings.start(self.model, reach * ends).divergence()
            reach = min(reach * (_DIVERGENCE / max(divergence, 1e-6)) ** 0.5, _MOST_REACH)
        return reach

    def _read(self, words: list[Word], direction: Tensor) -> Sentence:
        """Take each word in the form that the model expects most."""
        forms = [self.vocabulary.forms(word, is_first=not place) for place, word in enumerate(words)]
        (code,) = self._codes([tuple(token for spellings in forms for token in spellings[0])])
        plain = code - code.dot(direction) / direction.dot(direction) * direction
        move = self._reach(*direction.tolist()) * direction
        readings = start = Readings.start(self.model, torch.stack([plain + move, plain - move]))
        chosen, log_probabilities = [], []
        for spellings in forms:
            chosen.append(spellings[int(readings.next[0, :, [form[0] for form in spellings]].sum(0).argmax())])
            readings, total = readings.after([0], chosen[-1:])
            log_probabilities.append(total[0].tolist())
        return Sentence(Source(words, chosen, log_probabilities), start)

    def _edits(self, text: str, sentence: Sentence, direction: Tensor, force: float) -> list[Edit]:
        """The encoder has the last word, since it reads the whole sentence at once."""
        drafts = Search(sentence.source, self.vocabulary, force).drafts(sentence.start)
        along = self._codes([draft.tokens for draft in drafts]) @ direction / direction.dot(direction)
        verdicts = force * _VERDICT * functional.logsigmoid(_VERDICT_SLOPE * along)
        best = drafts[int((torch.tensor([draft.score for draft in drafts]) + verdicts).argmax())]
        return [edit_of(change, sentence.source.words, text) for change in best.changes]

    def _codes(self, sentences: list[Form]) -> Tensor:
        return self.encode(self.vocabulary.backend.decode_batch(sentences))
