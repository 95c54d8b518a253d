"""Run an AR-Tree model in torch over many texts, in batches of similar length."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..configuration.names import MULTI, SINGLE
from ..data.labels import Labels
from ..modeling.artree.models import ARTreeForSequenceClassification
from ..modeling.batching import by_length, map_by_length, pad
from ..text.cuts import report_cuts
from ..text.limits import check_text, tokenize
from ..training.loading import load
from .explanations import Explanation, add_subtree_votes
from .subtrees import subtree_rows
from .verdicts import verdicts
from .word_trees import TypedText, WordTree, unpad

# Words of subtrees that one explanation may run through the model, which takes a second or two.
_SUBTREE_WORDS, _SUBTREE_WORDS_ON_A_BACKBONE = 32_768, 4096


class TorchModel(NamedTuple):
    """A model and its tokenizer."""

    model: ARTreeForSequenceClassification
    tokenizer: PreTrainedTokenizerFast

    @classmethod
    def from_pretrained(cls, name: str | Path, device: Any = None, **hub: Any) -> "TorchModel":
        """Open a folder, starter or Hub id."""
        return cls(*load(ARTreeForSequenceClassification, name, device, hub=hub))

    @property
    def labels(self) -> Labels:
        """What it predicts."""
        return Labels.of_model(self.model.config)

    @property
    def takes_pairs(self) -> bool:
        """Whether each input is two texts."""
        return self.model.config.sentence_pairs

    def save_pretrained(self, folder: Path) -> None:
        """Save both."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def text_logits(self, texts: list[str], pairs: list[str] | None = None) -> np.ndarray:
        """(texts, labels)."""
        return self.logits(tokenize(self.tokenizer, texts, pairs)).float().numpy()

    @torch.inference_mode()
    def logits(self, rows: list[list[int]]) -> Tensor:
        """The same from token ids, on the CPU."""

        def run(batch: list[int]) -> Tensor:
            return self.model(self._padded(rows, batch)).logits

        return map_by_length(run, rows) if rows else torch.zeros(0, self.model.config.num_labels)

    def probabilities(self, logits: Tensor) -> Tensor:
        """A softmax for one label and a sigmoid for several, with gradients."""
        problem_type = self.labels.problem_type
        return logits.softmax(-1) if problem_type == SINGLE else logits.sigmoid() if problem_type == MULTI else logits

    @torch.inference_mode()
    def trees(self, rows: list[list[int]]) -> list[WordTree]:
        """The tree of each row of token ids."""
        trees: dict[int, WordTree] = {}
        for batch in by_length(rows):
            input_ids = self._padded(rows, batch)
            trees.update(zip(batch, unpad(input_ids, self.model(input_ids, output_tree=True)), strict=True))
        return [trees[index] for index in range(len(rows))]

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """One for each text."""
        inputs = list(zip(texts, pairs, strict=True)) if pairs else [(text,) for text in texts]
        typed = [self.typed(*both) for both in inputs]
        trees = self.trees([text.token_ids for text in typed])
        return [self.explanation(text, tree, "right", subtrees) for text, tree in zip(typed, trees, strict=True)]

    def typed(self, *texts: str) -> TypedText:
        """Tokenize a text or a pair."""
        (encoding,) = self.tokenizer(*map(check_text, texts), truncation=True).encodings
        report_cuts([encoding.ids], self.tokenizer.model_max_length)
        return TypedText(list(texts), encoding)

    def explanation(self, text: TypedText, tree: WordTree, padding_side: str, subtrees: bool) -> Explanation:
        """As the `tree-explanation` pipeline gives it."""
        labels, (words, offsets) = self.labels, text.words(tree, padding_side)
        (label,), (score,) = verdicts(labels, tree.values["logits"][None])
        explanation = Explanation(
            label=label, score=score, words=words, offsets=offsets, parents=tree.parents, importance=tree.importance
        )
        explanation.labels = labels
        if "shares" in tree.values:
            explanation |= {name: tree.values[name].tolist() for name in ("shares", "base", "factors")}
            if subtrees:
                add_subtree_votes(explanation, tree.values["votes"])
        elif subtrees:
            most = _SUBTREE_WORDS if self.model.config.backbone_config is None else _SUBTREE_WORDS_ON_A_BACKBONE
            rows = subtree_rows(tree, self.tokenizer.pad_token_id, most)
            distinct = {row: index for index, row in enumerate(dict.fromkeys(rows))}
            logits = self.logits(list(map(list, distinct))).float().numpy()[[distinct[row] for row in rows]]
            explanation["subtree_labels"], explanation["subtree_scores"] = verdicts(labels, logits)
        return explanation

    def _padded(self, rows: list[list[int]], batch: list[int]) -> Tensor:
        return pad([rows[index] for index in batch], self.tokenizer).to(self.model.device)
