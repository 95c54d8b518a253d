"""The network that `Trainer` starts from, for any encoder but the vote-tree. A resumed run makes the same one again."""

import logging
from typing import Any

import torch

from ...configuration.artree import ARTreeConfig
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...text import word_pieces
from ...training.pretrained_parts import load_encoder
from ..training.job import Job
from ..training.vote_trees import new_vocabulary
from .torch_model import TorchModel

logger = logging.getLogger(__name__)

# Of a new model. On pretrained embeddings it has the config's own.
_DROPOUT_ON_RANDOM_EMBEDDINGS = 0.5
_DROPOUT_ON_A_BACKBONE = 0.1


def starting_network(job: Job) -> TorchModel:
    """The model of -m, or a new one on a backbone or on embeddings of its own."""
    train = job.examples.train
    fitted = job.label_fields() | {"sentence_pairs": "text_pair" in train}
    if job.saved is not None:
        assert isinstance(job.saved.model, TorchModel)
        return _for_labels(job.saved.model, job, fitted)
    values = job.settings.config | fitted | {"encoder_type": job.encoder}
    if job.options.backbone:
        return on_backbone(job.options.backbone, {"dropout": _DROPOUT_ON_A_BACKBONE} | values)

    vocabulary = new_vocabulary(job, train["text"] + train.get("text_pair", []))
    values |= word_pieces.config_fields(vocabulary.tokenizer) | {"embedding_size": vocabulary.embeddings.shape[1]}
    if not vocabulary.is_pretrained:
        values = {"dropout": _DROPOUT_ON_RANDOM_EMBEDDINGS} | values
    model = ARTreeForSequenceClassification(ARTreeConfig(**values))
    model.get_input_embeddings().load_state_dict({"weight": torch.from_numpy(vocabulary.embeddings)})
    return TorchModel(model, word_pieces.transformers_tokenizer(vocabulary.tokenizer, word_pieces.tokenizer_settings()))


def on_backbone(name: str, values: dict[str, Any]) -> TorchModel:
    """On a pretrained encoder, with its tokenizer."""
    backbone, tokenizer = load_encoder(name)
    fitted = {"backbone_config": backbone.config, "vocab_size": len(tokenizer)}
    model = ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **values | fitted))
    model.model.backbone.load_state_dict(backbone.state_dict())
    return TorchModel(model, tokenizer)


def _for_labels(saved: TorchModel, job: Job, fitted: dict[str, Any]) -> TorchModel:
    """For other labels or another task, the parts that depend on the labels start afresh."""
    keeps_head = job.targets.labels == saved.labels and saved.config.sentence_pairs == fitted["sentence_pairs"]
    values = saved.config.to_dict() | fitted | {"label2id": None}
    if not keeps_head:
        values |= {"thresholds": None, "always_label": False}
    model, weights = ARTreeForSequenceClassification(ARTreeConfig(**values)), saved.model.state_dict()
    if not keeps_head:
        logger.info("The data has other labels than the model, or another task, so the model gets a new head.")
        parts = tuple(f"{name}." for name, part in model.named_modules() if getattr(part, "depends_on_labels", False))
        weights = {name: value for name, value in weights.items() if not name.startswith(parts)}
    model.load_state_dict(weights, strict=keeps_head)
    return TorchModel(model, saved.tokenizer)
