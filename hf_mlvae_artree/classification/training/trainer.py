"""How a classifier is fed and watched while it trains."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from transformers import EvalPrediction, PreTrainedTokenizerFast, TrainingArguments

from ...metrics.scores import score
from ...modeling.batching import pad
from ...text.flat_tokens import FlatTokenizer
from ...text.limits import tokenize
from ...text.parent_lists import depths
from ...training.splits import Splits
from ...training.trainer import BudgetTrainer
from .plans import Plan

_TREES_LOGGED = 128


class ARTreeTrainer(BudgetTrainer):
    """Trains by a plan. With `own_optimizer` off, the one that the arguments name takes the place of the plan's."""

    def __init__(
        self, plan: Plan, arguments: TrainingArguments, splits: Splits, own_optimizer: bool, **kwargs: Any
    ) -> None:
        self.plan, tokenizer = plan, plan.classifier.tokenizer
        splits = splits.encoded(_encoder(tokenizer))
        super().__init__(
            plan.model.to(arguments.device),
            arguments,
            data_collator=_collator(tokenizer),
            train_dataset=splits.train,
            eval_dataset=splits.validation,
            processing_class=tokenizer,
            compute_metrics=self._figures,
            optimizer_cls_and_kwargs=plan.optimizer(arguments) if own_optimizer else None,
            rates=plan.rates(),
            **kwargs,
        )

    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        self.plan.advance(self.progress)
        return super().training_step(*args, **kwargs)

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Reporters also get the trees' shape: a rising depth means that scores tie, or follow position."""
        output = super().evaluation_loop(dataloader, *args, **kwargs)
        if self.args.report_to:
            trees = self.plan.classifier.trees(self.eval_dataset[:_TREES_LOGGED]["input_ids"])
            heights = [max(depths(tree.parents), default=0) for tree in trees]
            places = [tree.parents.index(-1) / max(len(tree.parents) - 1, 1) for tree in trees if tree.parents]
            output.metrics.update(
                eval_tree_height=float(np.mean(heights)), eval_root_position=float(np.mean(places or [0]))
            )
        return output

    def _figures(self, prediction: EvalPrediction) -> dict[str, float]:
        return headline_figures(self.plan.classifier.labels.problem_type, prediction.predictions, prediction.label_ids)


def headline_figures(problem_type: str, logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Those that are one number each."""
    return {name: value for name, value in score(problem_type, logits, labels).items() if name != "confusion_matrix"}


def _encoder(tokenizer: PreTrainedTokenizerFast) -> Callable[[dict[str, list[Any]]], dict[str, list[Any]]]:
    flat, start, end = FlatTokenizer.of(tokenizer), tokenizer.bos_token_id, tokenizer.eos_token_id

    def encode(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if flat.by_chunks and "text_pair" not in batch:
            rows = [[start, *ids, end] for ids in flat.reporting(batch["text"]).rows()]
        else:
            rows = tokenize(tokenizer, batch["text"], batch.get("text_pair"))
        return {"input_ids": rows, "labels": batch["label"]}

    return encode


def _collator(tokenizer: PreTrainedTokenizerFast) -> Callable[[list[dict[str, Any]]], dict[str, torch.Tensor]]:
    """Like `DataCollatorWithPadding`, whose checks would take a tenth of each step."""
    return lambda examples: {
        "input_ids": pad([example["input_ids"] for example in examples], tokenizer),
        "labels": torch.tensor([example["labels"] for example in examples]),
    }
