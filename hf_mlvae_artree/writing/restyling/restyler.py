"""Find the edits that move a text along a direction."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedTokenizerFast

from ...modeling.mlvae.models import MLVAEForCausalLM
from ..sentences import sentence_spans
from .readings import Readings
from .search import Search, Source, Weights
from .vocabulary import Form, Vocabulary
from .words import Edit, Word, edit_of, edited, words_of


class Restyler:
    """Each sentence is judged and edited by itself. `encode` is the space's."""

    def __init__(
        self, model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, encode: Callable[[list[str]], Tensor]
    ) -> None:
        if model.outliner is not None:
            raise ValueError("ml-vae-p writes from its rows, not from the code: to restyle, train the default variant.")
        self.model, self.tokenizer, self.encode = model, tokenizer, encode
        self.vocabulary, self.weights = Vocabulary(tokenizer, model.config, model.device), Weights()

    @torch.no_grad()
    def __call__(self, text: str, direction: Tensor, strength: float) -> list[Edit]:
        """In order. `direction` is (latent,), and a negative `strength` leads the other way."""
        spans = sentence_spans(self.tokenizer, self.vocabulary.markers, text)
        if not (strength and direction.any()):
            return []
        direction, base = direction if strength > 0 else -direction, self.weights
        sentences = [words_of(text, *span, self.vocabulary.is_common) for span in spans]
        for force in (abs(strength) * step for step in base.tries):
            weights = replace(
                base,
                wrong_lean=base.wrong_lean * force,
                right_lean=base.right_lean * force,
                verdict=base.verdict * force,
                gate=base.gate / abs(strength),
            )
            edits = [edit for words in sentences for edit in self._edits(text, words, direction, weights)]
            if self.encode([edited(text, edits)])[0].dot(direction) / direction.norm() > base.goal:
                break
        return [edit for edit in edits if edit.old != edit.new]

    def _edits(self, text: str, words: list[Word], direction: Tensor, weights: Weights) -> list[Edit]:
        if all(word.is_fixed for word in words):
            return []
        forms = [self.vocabulary.forms(word, is_first=not place) for place, word in enumerate(words)]
        (code,) = self._codes([tuple(token for spellings in forms for token in spellings[0])])
        axis = direction / direction.dot(direction)
        plain = code - code.dot(axis) * direction
        start = Readings.start(self.model, plain + self._reach(direction, weights) * torch.stack([direction, -direction]), weights.pull)
        source = _read(start, words, forms)
        leans = [wanted - opposite for wanted, opposite in source.log_probabilities]
        if min(*leans, sum(leans)) > -weights.gate:
            return []
        drafts = Search(source, self.vocabulary, weights).drafts(start)
        # The encoder has the last word, since it reads the whole sentence at once.
        along = self._codes([draft.tokens for draft in drafts]) @ axis
        verdicts = functional.logsigmoid(weights.sharp * (along - weights.mid))
        scores = torch.tensor([draft.score for draft in drafts]) + weights.verdict * verdicts
        return [edit_of(change, words, text) for change in drafts[int(scores.argmax())].changes]

    def _reach(self, direction, weights):
        key = (*direction.tolist(), weights.div, weights.pull)
        if not weights.div:
            return weights.reach
        if key not in self.reaches:
            reach = weights.reach
            for _ in range(2):
                found = Readings.start(self.model, reach * torch.stack([direction, -direction]), weights.pull).divergence()
                print(round(reach,2), round(found,2), end=' | ')
                reach *= (weights.div / found) ** 0.5
            self.reaches[key] = reach
        return self.reaches[key]

    reaches = {}

    def _codes(self, sentences: list[Form]) -> Tensor:
        return self.encode(self.vocabulary.backend.decode_batch(sentences))


def _read(readings: Readings, words: list[Word], forms: list[list[Form]]) -> Source:
    """Take each word in the form that the model expects most."""
    chosen, log_probabilities = [], []
    for spellings in forms:
        chosen.append(max(spellings, key=lambda form: float(readings.next[0, :, form[0]].sum())))
        readings, total = readings.after([0], chosen[-1:])
        log_probabilities.append(total[0].tolist())
    return Source(words, chosen, log_probabilities)
