"""The `tree-explanation` pipeline."""

from typing import Any

import torch
from transformers import AutoModelForSequenceClassification
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

from ..configuration.artree import ARTreeConfig
from .classifier import check_pairs
from .explanations import Explanation, Explanations
from .torch_model import TorchModel
from .word_trees import unpad


class TreeExplanationPipeline(Pipeline):
    """Classify a text, or a pair given as {"text", "text_pair"}, and give its tree.

    Each result has "label", "score", and for each word "words", "offsets", "parents" (-1 at a root) and "importance".
    A vote-tree adds "shares" (words, labels), "base" (labels) and "factors" (words, left and right).

    With `subtrees=True` a result also has "subtree_labels" and "subtree_scores": what each subtree's words say alone.
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_feature_extractor = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not isinstance(self.model.config, ARTreeConfig):
            raise ValueError(
                f"tree-explanation needs an AR-Tree, not a model of type {self.model.config.model_type!r}."
            )
        self._runtime = TorchModel(self.model, self.tokenizer)

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        """Without a copy of this class's source, which the stock method makes of a custom pipeline."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        results = super().__call__(inputs, **kwargs)
        return Explanations(results) if isinstance(results, list) else results

    def _sanitize_parameters(self, subtrees: bool | None = None, **unknown: Any) -> tuple[dict, dict, dict]:
        if unknown:
            raise TypeError(f"tree-explanation has no argument {next(iter(unknown))!r}.")
        return {}, {}, {} if subtrees is None else {"subtrees": subtrees}

    def preprocess(self, inputs: str | dict[str, str]) -> dict[str, Any]:
        texts = (
            [inputs[key] for key in ("text", "text_pair") if key in inputs] if isinstance(inputs, dict) else [inputs]
        )
        check_pairs(self._runtime.takes_pairs, len(texts) == 2)
        typed = self._runtime.typed(*texts)
        return {"input_ids": torch.tensor([typed.token_ids]), "source": typed}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {**inputs, **self.model(inputs["input_ids"], output_tree=True)}

    def postprocess(self, outputs: dict[str, Any], subtrees: bool = False) -> Explanation:
        (tree,) = unpad(outputs["input_ids"], outputs)
        return self._runtime.explanation(outputs["source"], tree, self.tokenizer.padding_side, subtrees)


PIPELINE_REGISTRY.register_pipeline(
    "tree-explanation", pipeline_class=TreeExplanationPipeline, pt_model=AutoModelForSequenceClassification, type="text"
)
