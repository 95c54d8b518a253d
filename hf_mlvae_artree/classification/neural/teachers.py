"""Run a pretrained model as a teacher, and let a sentence encoder label the rows that have no label."""

import hashlib
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer, BatchEncoding

from ...configuration.names import REGRESSION
from ...data.atomic import replacing
from ...modeling.batching import map_by_length
from ...modeling.devices import has_bf16
from ...text.batches import chunks
from ...text.fields import FIELD_SEPARATOR
from ...text.truncation import count_truncated, counting_truncation, encode_truncated
from ...training.pretrained_parts import token_limit
from ..votetree.problem import FINE, Labeller
from ..votetree.solver import Loss, predicted, solve

logger = logging.getLogger(__name__)

CACHED_TOGETHER = 8192  # texts
_STRENGTH, _NEIGHBOURS = 30.0, 10


class Teacher:
    """A pretrained model, opened by `auto_class`, whose outputs are kept on disk."""

    def __init__(self, name: str, auto_class: Any, device: torch.device) -> None:
        self.name, self.tokenizer = name, AutoTokenizer.from_pretrained(name)
        model = auto_class.from_pretrained(name, use_safetensors=True)
        self.tokenizer.model_max_length = token_limit(self.tokenizer, model)
        weights = (values for key, values in model.state_dict().items() if "pooler" not in key)  # which may be new
        self.identity = [hashlib.sha256(values.float().numpy().tobytes()).hexdigest() for values in weights]
        self.model = model.to(device, torch.bfloat16 if has_bf16(device) else torch.float32)

    def mean_state(self, inputs: BatchEncoding) -> Tensor:
        """The mean of each text's last hidden states."""
        mask = inputs["attention_mask"][:, :, None]
        return (self.model.base_model(**inputs)[0] * mask).sum(1) / mask.sum(1)

    def cached(self, key: object, compute: Callable[[], Tensor]) -> Tensor:
        """Results are kept in `datasets`' cache, since they take far longer than the student's training."""
        from datasets.config import HF_DATASETS_CACHE

        name = hashlib.sha256(ascii([self.identity, key]).encode()).hexdigest()[:32]
        path = Path(HF_DATASETS_CACHE, "teachers", f"{name}.npy")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as unfinished:
                np.save(unfinished, compute().numpy())
        return torch.from_numpy(np.load(path))

    @torch.no_grad()
    def run(self, texts: list[list[str]], output: Callable[[BatchEncoding], Tensor]) -> Tensor:
        """`output` of the texts, or of the pairs of two lists of texts."""
        firsts, *seconds = ([text.replace(FIELD_SEPARATOR, "\n") for text in side] for side in texts)
        encodings, truncated = encode_truncated(self.tokenizer, firsts, *seconds)
        count_truncated(truncated, self.tokenizer.model_max_length)

        def run(batch: list[int]) -> Tensor:
            inputs = {"input_ids": [encodings[index].ids for index in batch]}
            if "token_type_ids" in self.tokenizer.model_input_names:
                inputs["token_type_ids"] = [encodings[index].type_ids for index in batch]
            return output(self.tokenizer.pad(inputs, return_tensors="pt").to(self.model.device)).float()

        return map_by_length(run, [encoding.ids for encoding in encodings], tokens=1024)


class EncoderTeacher(Teacher):
    """A frozen sentence encoder, on whose vectors a linear model is fitted to the labelled rows."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__(name, AutoModel, device)

    @counting_truncation()
    def labeller(self, task: str, texts: list[str], targets: np.ndarray) -> Labeller:
        """For rows of which some have NaN as their targets. Each fold's answers come from its own labelled rows."""
        labelled, others = np.flatnonzero(~np.isnan(targets[:, 0])), np.flatnonzero(np.isnan(targets[:, 0]))
        logger.info(f"The teacher learns from {len(labelled):,} texts, and labels {len(others):,}.")
        parts = (
            self.cached([part], partial(self.run, [part], self.mean_state)) for part in chunks(texts, CACHED_TOGETHER)
        )
        units = torch.nn.functional.normalize(torch.cat(list(parts)))
        units = torch.nn.functional.normalize(units - units.mean(0))
        count = min(_NEIGHBOURS, 1 + len(texts) // (4 * targets.shape[1]), len(texts))
        nearest = torch.cat([(part @ units.T).topk(count).indices for part in units[others].split(1024)]).numpy()
        vectors = np.column_stack([units.numpy(), np.ones(len(units), np.float32)])

        def logits_of(rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
            return np.tensordot(rows, np.tensordot(vectors[labelled].T, coefficients, 1), 1)

        def label(trains: np.ndarray) -> np.ndarray:
            weights = trains[labelled, :, None] * np.float32(1 if task == REGRESSION else _STRENGTH)
            start = np.zeros((*weights.shape[:2], targets.shape[1]), np.float32)
            loss = Loss(task, targets[labelled, None], weights)
            coefficients = solve(partial(logits_of, vectors[labelled]), loss, start, start, FINE)[0]
            answers, found = (
                predicted(task, logits_of(vectors, coefficients)),
                np.repeat(targets[:, None], trains.shape[1], 1),
            )
            # Texts that lie close together mostly share their label.
            found[others] = (answers[others] + sum(answers[column] for column in nearest.T) / count) / 2
            return found

        return label
