"""Run an AR-Tree model in torch over many texts, in batches of similar length."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...configuration.artree import ARTreeConfig
from ...configuration.names import MULTI, SINGLE
from ...configuration.votes import VoteConstants
from ...data.labels import Labels
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...modeling.artree.words import find_words
from ...modeling.batching import by_length, map_by_length, pad
from ...saved.loading import load
from ...saved.model_files import model_folder
from ...text.limits import encode_truncated
from ...text.messages import without_progress_bars
from ...text.word_pieces import transformers_tokenizer
from ..explanations import Explanation, add_subtree_votes
from ..inputs import Outputs, TokenIds
from ..novelty import Novelty
from ..subtrees import subtree_rows
from ..verdicts import verdicts
from ..votetree.arrays import scaled_votes
from ..votetree.model import VoteModel
from ..word_trees import TypedText, WordTree, unpad

# Words of subtrees that one explanation may run through the model, which takes a second or two.
_SUBTREE_WORDS = 32_768
_SUBTREE_WORDS_ON_A_BACKBONE = 4096


@dataclass(frozen=True)
class TorchModel:
    """A `Runtime`: a model, its tokenizer, and what was saved with it to tell how novel a text is."""

    model: ARTreeForSequenceClassification
    tokenizer: PreTrainedTokenizerFast
    novelty: Novelty | None = None

    @classmethod
    def from_pretrained(cls, name: str | Path, device: Any = None, **hub: Any) -> "TorchModel":
        """Open a folder, starter or Hub id."""
        folder = model_folder(name, **hub)
        return cls(*load(ARTreeForSequenceClassification, folder, device), Novelty.open(folder))

    @classmethod
    def for_training(cls, folder: Path, settings: dict[str, Any]) -> "TorchModel":
        """On the CPU, with these fields of its config changed."""
        return cls(*load(ARTreeForSequenceClassification, folder, "cpu", **settings))

    @classmethod
    def of_vote_tree(cls, vote_tree: VoteModel, device: Any = "cpu") -> "TorchModel":
        """As if it had been saved and opened."""
        weights = {name: torch.from_numpy(values) for name, values in vote_tree.saved_arrays().items()}
        config = ARTreeConfig(**vote_tree.saved_config())
        with without_progress_bars(transformers.logging):
            model = ARTreeForSequenceClassification.from_pretrained(None, config=config, state_dict=weights)
        return cls(model.to(device), transformers_tokenizer(vote_tree.tokenizer, vote_tree.tokenizer_config))

    def as_vote_tree(self) -> VoteModel:
        """The NumPy twin of a vote-tree in any precision."""
        if not self.config.token_kinds:
            raise ValueError("This vote-tree does not know its words: make its config with from_tokenizer.")
        with TemporaryDirectory() as folder:
            self.tokenizer.save_pretrained(folder)
            tokenizer_config = json.loads(Path(folder, "tokenizer_config.json").read_bytes())
        arrays = {name: values.numpy() for name, values in self.model.float().state_dict().items()}
        return VoteModel.from_saved(self.config.to_dict(), arrays, self.tokenizer.backend_tokenizer, tokenizer_config)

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
        """Save all three."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.novelty is not None:
            self.novelty.save(Path(folder))

    def token_ids(self, texts: list[str]) -> TokenIds:
        """The texts' tokens."""
        rows = [encoding.ids for encoding in encode_truncated(self.tokenizer, texts)[0]]
        return TokenIds(np.arange(len(rows)).repeat(list(map(len, rows))), np.concatenate(rows).astype(int))

    @torch.inference_mode()
    def outputs(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        """The texts' logits."""
        encodings, is_truncated = encode_truncated(self.tokenizer, texts, pairs)
        rows, labels = [encoding.ids for encoding in encodings], self.config.num_labels

        def run(batch: list[int]) -> Tensor:
            """Side by side: the number of words, the logits, and any states."""
            input_ids = self._padded(rows, batch)
            word_counts = find_words(self.config, input_ids, None, None, None).texts.lengths.view(len(batch), -1)
            output = self.model(input_ids)
            parts = (word_counts.sum(1, keepdim=True), output.logits, output.text_states)
            return torch.cat([part.float() for part in parts if part is not None], dim=1)

        word_counts, logits, states = np.split(map_by_length(run, rows).numpy(), [1, 1 + labels], axis=1)
        return Outputs(logits, word_counts[:, 0].astype(int), np.array(is_truncated), states if states.size else None)

    @torch.inference_mode()
    def logits(self, rows: list[list[int]]) -> Tensor:
        """(texts, labels) from token ids, on the CPU."""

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
        return [
            TypedText(*parts) for parts in zip(inputs, *encode_truncated(self.tokenizer, texts, pairs), strict=True)
        ]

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
            explanation.states = tree.values.get("text_states")
            if subtrees:
                scaled = partial(scaled_votes, polarity=VoteConstants.of(self.config).polarity)
                add_subtree_votes(explanation, tree.values["votes"], scaled)
        elif subtrees:
            most = _SUBTREE_WORDS if self.model.config.backbone_config is None else _SUBTREE_WORDS_ON_A_BACKBONE
            rows = subtree_rows(tree, self.tokenizer.pad_token_id, most)
            distinct = {row: index for index, row in enumerate(dict.fromkeys(rows))}
            logits = self.logits(list(map(list, distinct))).float().numpy()[[distinct[row] for row in rows]]
            explanation["subtree_labels"], explanation["subtree_scores"] = verdicts(labels, logits)
        return explanation

    def _padded(self, rows: list[list[int]], batch: list[int]) -> Tensor:
        return pad([rows[index] for index in batch], self.tokenizer).to(self.model.device)
