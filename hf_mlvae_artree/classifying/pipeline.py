"""The `tree-explanation` pipeline."""

from collections.abc import Iterable, Iterator
from typing import Any

from transformers import AutoModelForSequenceClassification
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

from ..configuration.artree import ARTreeConfig
from ..plots.tree_svg import tree_svg
from ..running.batching import chunks
from ..text.cuts import report_cuts
from ..text.limits import check_text
from .torch_model import Classifier
from .word_trees import TypedText, WordTree, unpad


class Explanation(dict[str, Any]):
    """A plain dict that a notebook shows as a tree."""

    labels: tuple[str, ...]  # all of the model's

    def _repr_html_(self) -> str:
        return tree_svg(self, self.labels)


class Explanations(list[Explanation]):
    """A plain list that a notebook shows as trees."""

    def _repr_html_(self) -> str:
        return "".join(f"<div>{explanation._repr_html_()}</div>" for explanation in self)


class TreeExplanationPipeline(Pipeline):
    """Classify a text, or a pair given as {"text", "text_pair"}, and give its tree.

    Each result has "label", "score", and for each word "words", "offsets", "parents" (-1 at a root) and "importance".
    With `subtrees=True` it also has "subtree_labels" and "subtree_scores": the prediction for the words of each
    subtree, run through the model on their own. A node's state would not do, as the BiLSTM has shown it the whole text.
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_feature_extractor = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not isinstance(self.model.config, ARTreeConfig):
            raise ValueError(
                f"tree-explanation needs an AR-Tree, not a model of type {self.model.config.model_type!r}."
            )
        self._classifier = Classifier(self.model, self.tokenizer)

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
        self._classifier.check_pairs(len(texts) == 2)
        encoded = self.tokenizer(*map(check_text, texts), truncation=True, return_tensors="pt")
        (encoding,) = encoded.encodings
        report_cuts([encoding.ids], self.tokenizer.model_max_length)
        return {"input_ids": encoded["input_ids"], "source": TypedText(texts, encoding)}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {**inputs, **self.model(inputs["input_ids"], output_tree=True)}

    def postprocess(self, outputs: dict[str, Any], subtrees: bool = False) -> Explanation:
        (tree,) = unpad(outputs["input_ids"], outputs)
        ((label, score),) = self._classifier.verdicts(outputs["logits"])
        words, offsets = outputs["source"].words(tree, self.tokenizer.padding_side)
        explanation = Explanation(
            label=label, score=score, words=words, offsets=offsets, parents=tree.parents, importance=tree.importance
        )
        explanation.labels = self._classifier.labels.names
        if subtrees:
            verdicts = self._subtree_verdicts(tree)
            explanation["subtree_labels"] = [label for label, _ in verdicts]
            explanation["subtree_scores"] = [score for _, score in verdicts]
        return explanation

    def _subtree_verdicts(self, tree: WordTree) -> list[tuple[str, float]]:
        """In a pair, a subtree is judged beside the whole of the other text."""
        spans = tree.spans()
        texts = [span for span, parent in zip(spans, tree.parents, strict=True) if parent < 0]
        rows = (
            tree.keeping(
                {*span}.union(*(text for text in texts if span.start not in text)), self.tokenizer.pad_token_id
            )
            for span in spans
        )
        classifier = self._classifier
        return [verdict for chunk in chunks(rows, 256) for verdict in classifier.verdicts(classifier.logits(chunk))]


PIPELINE_REGISTRY.register_pipeline(
    "tree-explanation", pipeline_class=TreeExplanationPipeline, pt_model=AutoModelForSequenceClassification, type="text"
)


def explain_all(classifier: Classifier, inputs: Iterable[Any], subtrees: bool = False) -> Iterator[Explanation]:
    """Run the pipeline over any number of texts, a batch at a time."""
    explain = TreeExplanationPipeline(*classifier, device=classifier.model.device)
    for chunk in chunks(inputs, 32):
        yield from explain(chunk, batch_size=len(chunk), subtrees=subtrees)
