"""The model that `artree train` starts from."""

import logging
import re
from collections import Counter
from typing import Any

from ...classifying.torch_model import Classifier
from ...configuration.artree import ARTreeConfig
from ...data.labels import Labels
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...text.tokenization import train_tokenizer
from ..pretrained_parts import load_encoder
from .distillation import Teacher
from .embeddings import fill_embeddings, like_new, load_word_vectors, spellings

logger = logging.getLogger(__name__)

_NEW_EMBEDDING_SCALE = 0.1  # a rare word keeps most of its random start, which is then noise to learn by heart
_TEACHER_SHARE = 0.18  # of the embeddings' width


def new_classifier(
    sample: dict[str, list[Any]], values: dict[str, Any], embeddings: str | None, words: int, teacher: Teacher | None
) -> Classifier:
    """With a tokenizer trained on `sample`, and with up to `words` whole words from the `embeddings`."""
    texts = sample["text"] + sample.get("text_pair", [])
    size = values.pop("vocab_size", 8000)
    if embeddings is None:
        tokenizer = train_tokenizer(texts, size, "classification")
        model = ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **{"dropout": 0.5} | values))
        model.get_input_embeddings().weight.detach().mul_(_NEW_EMBEDDING_SCALE)
        return _taught(Classifier(model, tokenizer), teacher)

    # With a vector to start from, a word is worth a token even if training meets it seldom or never.
    vectors = load_word_vectors(embeddings)
    counts = Counter(word for text in texts for word in re.findall(r"[^\W\d_]+", text.lower()))
    seen = [word for word, _ in counts.most_common()]
    wanted = [word for word, rows in zip(seen, vectors.rows(seen), strict=True) if rows]
    wanted += [word for word in vectors.words if word.isalpha() and len(word) > 1]
    tokenizer = train_tokenizer(texts, size, "classification", list(dict.fromkeys(wanted))[:words])
    config = ARTreeConfig.from_tokenizer(tokenizer, **{"embedding_size": min(vectors.table.shape[1], 300)} | values)
    model = ARTreeForSequenceClassification(config)
    found = fill_embeddings(model.get_input_embeddings().weight, tokenizer, vectors, _teacher_width(config, teacher))
    logger.info(f"{found:,} of {len(tokenizer):,} tokens start from {embeddings}.")
    return _taught(Classifier(model, tokenizer), teacher)


def _teacher_width(config: ARTreeConfig, teacher: Teacher | None) -> int:
    return 0 if teacher is None else round(_TEACHER_SHARE * config.embedding_size)


def _taught(student: Classifier, teacher: Teacher | None) -> Classifier:
    """Start the embeddings' last columns from the teacher, which knows what rare words mean for this task."""
    weight = student.model.get_input_embeddings().weight.detach()
    if teacher is not None and (width := _teacher_width(student.model.config, teacher)):
        vectors = teacher.word_vectors(spellings(student.tokenizer), width)
        weight[:, -vectors.shape[1] :] = like_new(vectors, weight.shape[1])
    return student


def refitted(
    start: Classifier, labels: Labels, fitted: dict[str, Any], units: dict[str, float]
) -> ARTreeForSequenceClassification:
    """The starting model for this task. The parts that depend on the labels start afresh if those differ."""
    same_task = start.labels.covers(labels) and start.labels.names == labels.names
    same_task &= start.model.config.sentence_pairs == fitted["sentence_pairs"]
    values = start.model.config.to_dict() | fitted | {"label2id": None}
    model = ARTreeForSequenceClassification(ARTreeConfig(**values if same_task else values | units))
    weights = start.model.state_dict()
    if not same_task:
        logger.info("The labels differ from the model's, so it gets a new head.")
        weights = {name: value for name, value in weights.items() if not re.match(r"head\.|.*\.policy\.", name)}
    model.load_state_dict(weights, strict=same_task)
    return model


def on_backbone(name: str, values: dict[str, Any]) -> Classifier:
    """On a pretrained encoder, with its tokenizer."""
    backbone, tokenizer = load_encoder(name)
    config = ARTreeConfig.from_tokenizer(tokenizer, **{"dropout": 0.1, "backbone_config": backbone.config} | values)
    model = ARTreeForSequenceClassification(config)
    model.model.backbone.load_state_dict(backbone.state_dict())
    return Classifier(model, tokenizer)
