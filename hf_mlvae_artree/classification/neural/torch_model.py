"""Run an AR-Tree model in torch over many texts, in batches of similar length."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...configuration.artree import ARTreeConfig
from ...configuration.names import MULTI, SINGLE
from ...configuration.votes import VoteConstants
from ...data.labels import Labels
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...modeling.artree.words import find_words
from ...modeling.batching import by_length, map_by_length, pad
from ...text.limits import check_text
from ...text.truncation import encode_truncated
from ...training.loading import load
from ..explanations import Explanation, add_subtree_votes
from ..subtrees import subtree_rows
from ..verdicts import verdicts
from ..word_trees import TypedText, WordTree, unpad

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
    def config(self) -> ARTreeConfig:
        """The model's."""
        return self.model.config

    @property
    def max_tokens(self) -> int:
        """The length to which texts are truncated."""
        return self.tokenizer.model_max_length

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

    def text_logits(self, texts: list[str], pairs: list[str] | None = None) -> tuple[np.ndarray, ...]:
        """The logits, (texts, labels), and for each text its number of words and whether it was truncated."""
        encodings, truncated = self._encoded(texts, pairs)
        rows = [encoding.ids for encoding in encodings]

        def count_words(batch: list[int]) -> Tensor:
            words = find_words(self.config, self._padded(rows, batch), None, None, None)
            return words.texts.lengths.view(len(batch), -1).sum(1)

        return self.logits(rows).float().numpy(), map_by_length(count_words, rows).numpy(), np.array(truncated)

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
        """For each text its words and tree."""
        typed = self.typed(texts, pairs)
        trees = self.trees([text.token_ids for text in typed])
        return [self.explanation(text, tree, "right", subtrees) for text, tree in zip(typed, trees, strict=True)]

    def typed(self, texts: list[str], pairs: list[str] | None = None) -> list[TypedText]:
        """Tokenize texts or pairs, and keep where each token stood."""
        inputs = zip(texts, *[pairs] if pairs else [], strict=True)
        return [TypedText(*parts) for parts in zip(inputs, *self._encoded(texts, pairs), strict=True)]

    def explanation(self, text: TypedText, tree: WordTree, padding_side: str, subtrees: bool) -> Explanation:
        """From the model's output for one text."""
        labels, (words, offsets) = (
            self.labels,
            text.words(tree, padding_side, VoteConstants.of(self.config).silent_token),
        )
        explanation = Explanation(words=words, offsets=offsets, parents=tree.parents, importance=tree.importance)
        explanation.labels, explanation.logits, explanation.truncated = labels, tree.values["logits"], text.truncated
        if "shares" in tree.values:
            explanation["shares"] = tree.values["shares"]
            explanation |= {name: tree.values[name].tolist() for name in ("base", "factors")}
            if subtrees:
                add_subtree_votes(explanation, tree.values["votes"])
        elif subtrees:
            most = _SUBTREE_WORDS if self.model.config.backbone_config is None else _SUBTREE_WORDS_ON_A_BACKBONE
            rows = subtree_rows(tree, self.tokenizer.pad_token_id, most)
            distinct = {row: index for index, row in enumerate(dict.fromkeys(rows))}
            logits = self.logits(list(map(list, distinct))).float().numpy()[[distinct[row] for row in rows]]
            explanation["subtree_labels"], explanation["subtree_scores"] = verdicts(labels, logits)
        return explanation

    def _encoded(self, texts: list[str], pairs: list[str] | None) -> tuple[list[Any], list[bool]]:
        return encode_truncated(self.tokenizer, list(map(check_text, texts)), pairs and list(map(check_text, pairs)))

    def _padded(self, rows: list[list[int]], batch: list[int]) -> Tensor:
        return pad([rows[index] for index in batch], self.tokenizer).to(self.model.device)
