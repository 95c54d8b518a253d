"""The `tree-explanation` pipeline."""

from collections.abc import Generator, Mapping
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

from ...configuration.artree import ARTreeConfig
from ...text.limits import warn_of_truncation
from ..explanations import Explanation, Explanations, completed
from ..inputs import InputForm
from ..verdicts import DecisionRule
from ..word_trees import unpad
from .torch_model import TorchModel


class TreeExplanationPipeline(Pipeline):
    """Classify a text, and give its tree. It takes what `Classifier` takes, and `threshold` is as there.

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
        self._form = InputForm.of_model(self.model.config)
        self._rule = DecisionRule.of_model(self.model.config)

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        """Save the model and tokenizer. The stock method would also copy this class's source."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        if isinstance(inputs, Generator | torch.utils.data.Dataset):  # read lazily, as by any pipeline
            return super().__call__(inputs, **kwargs)
        items = list(self._form.items(inputs))
        results = Explanations(super().__call__(items, **kwargs) if items else [])
        warn_of_truncation(sum(result.truncated for result in results), len(results), self._runtime.max_tokens)
        return results[0] if isinstance(inputs, str | Mapping) else results

    def _sanitize_parameters(self, **settings: Any) -> tuple[dict, dict, dict]:
        unknown = settings.keys() - {"subtrees", "threshold"}
        if unknown:
            raise TypeError(f"tree-explanation has no argument {min(unknown)!r}.")
        return {}, {}, settings

    def preprocess(self, inputs: Any) -> dict[str, Any]:
        (typed,) = self._runtime.typed(*([text] for text in self._form.strings(inputs)))
        return {"input_ids": torch.tensor([typed.token_ids]), "source": typed}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {**inputs, **self.model(inputs["input_ids"], output_tree=True)}

    def postprocess(
        self, outputs: dict[str, Any], subtrees: bool = False, threshold: float | None = None
    ) -> Explanation:
        (tree,) = unpad(outputs["input_ids"], outputs)
        typed = outputs["source"]
        found = self._runtime.explanation(typed, tree, self.tokenizer.padding_side, subtrees)
        return completed([found], [typed.texts], self._rule.at(threshold), self._form.fields)[0].with_lists()


PIPELINE_REGISTRY.register_pipeline(
    "tree-explanation", pipeline_class=TreeExplanationPipeline, pt_model=AutoModelForSequenceClassification, type="text"
)
