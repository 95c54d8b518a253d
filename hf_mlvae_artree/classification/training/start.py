"""The model that `artree train` starts from."""

import logging
from collections import Counter
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ...configuration.artree import ARTreeConfig
from ...configuration.names import SINGLE
from ...configuration.votes import VOTE_TREE, VoteConstants
from ...data.corpus import STREAM_SAMPLE
from ...data.labels import Labels
from ...data.rows import listed
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...text import word_pieces
from ...text.fields import FIELD_SEPARATOR
from ...text.ignoring import add_ignored
from ...text.limits import MAX_CHARACTERS, MAX_TOKENS
from ...training.examples import Table
from ...training.loading import load
from ...training.pretrained_parts import load_encoder
from ..neural.distillation import ClassifierTeacher
from ..neural.torch_model import TorchModel
from ..options import ARTreeOptions
from .embeddings import (
    PackageTable,
    PretrainedVectors,
    as_text,
    fill_embeddings,
    is_english,
    like_new,
    load_word_vectors,
    meanings,
    package_table,
)
from .settings import ARTreeSettings
from .targets import Targets

logger = logging.getLogger(__name__)

_NEW_EMBEDDING_SCALE = 0.1  # a rare word keeps most of its random start, which is then noise to learn by heart
_TEACHER_SHARE = 0.18  # of the embeddings' width
_WHOLE_TEXT = 4 * MAX_CHARACTERS  # tokens, which no text reaches
_UNLIKELY = 5.0  # by which the logit of a label that is added starts below the others
_PRETRAINED_WORDS, _WIDEST = 20_000, 300
_DROPOUT: dict[str, dict[str, float]] = {  # of a new model, by what it is built on
    "pretrained embeddings": {},  # the config's own
    "random embeddings": {"dropout": 0.5},
    "backbone": {"dropout": 0.1},
    VOTE_TREE: {"dropout": 0.2, "word_dropout": 0.1},
}


def starting_classifier(
    options: ARTreeOptions,
    settings: ARTreeSettings,
    encoder: str,
    train: Table,
    fields: tuple[str, ...],
    targets: Targets,
    saved: TorchModel | None = None,
    teacher: ClassifierTeacher | None = None,
) -> TorchModel:
    """The model before training. A resumed run makes the same one again, and `Trainer` fills it in."""
    torch.manual_seed(options.seed)
    chosen, units = settings.config, targets.units(settings.config)
    fitted = targets.config_values(chosen.get("class_weights"), options.balanced)
    fitted["sentence_pairs"] = "text_pair" in train
    values = chosen | fitted | units | {"encoder_type": encoder, "fields": list(fields)}
    if saved is not None:
        classifier = refitted(saved, targets.labels, fitted, units)
    elif options.backbone:
        classifier = on_backbone(options.backbone, _DROPOUT["backbone"] | values)
    else:
        texts = (train["text"] + train.get("text_pair", []))[:: 1 + len(targets.values) // STREAM_SAMPLE]
        classifier = new_classifier(word_pieces.count_words(texts), values, options, settings, teacher)
    if options.ignore:
        config, tokenizer = classifier.config, classifier.tokenizer
        add_ignored(tokenizer, options.ignore)
        config.vote_constants = VoteConstants.of(config)._replace(silent_token=tokenizer.unk_token_id).as_setting()
        config.format_version = max(config.format_version, 4)
    return classifier


def saved_classifier(name: str, settings: ARTreeSettings) -> TorchModel:
    """The model of -m, with the settings laid over its own."""
    values = {key: value for key, value in settings.config.items() if key != "class_weights"}
    return TorchModel(*load(ARTreeForSequenceClassification, name, "cpu", **values))


def new_classifier(
    counts: Counter[str],
    values: dict[str, Any],
    options: ARTreeOptions,
    settings: ARTreeSettings,
    teacher: ClassifierTeacher | None,
) -> TorchModel:
    """With a tokenizer for the counted words, and for those that have a pretrained vector."""
    vectors: PretrainedVectors | None = (
        load_word_vectors(options.embeddings) if options.embeddings else package_table(counts)
    )
    assert vectors is not None
    width, is_vote_tree = min(vectors.table.shape[1], _WIDEST), values["encoder_type"] == VOTE_TREE
    if not options.embeddings and (options.preset or values.get("embedding_size", width) != width):
        vectors = None  # the package's tables are for their own width, and not for the paper's settings
    known = [] if vectors is None else _known_tokens(counts, vectors, settings.pretrained_words)
    learned = word_pieces.learn_tokens(counts, known, values.get("vocab_size", 8000))
    tokenizer = word_pieces.classifier_tokenizer([*known, *learned], _WHOLE_TEXT if is_vote_tree else MAX_TOKENS)

    values = {"embedding_size": width} | values
    ends = tokenizer.convert_tokens_to_ids(word_pieces.END_TOKENS)
    values |= {"vocab_size": len(tokenizer), "sentence_end_token_ids": ends, "join_sentence_ends": True}
    if is_vote_tree:
        has_grammar = values.get("use_factors", True) and is_english(counts)
        separators = [tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids(FIELD_SEPARATOR)]
        constants = VoteConstants.new(tokenizer.unk_token_id)._replace(has_grammar=has_grammar)
        if values["fields"]:
            constants = constants._replace(separators=separators, field_weights=[1.0] * len(values["fields"]))
        values = {"hidden_size": 2 * values["embedding_size"], "use_factors": has_grammar} | values
        values["vote_constants"] = constants.as_setting()
    start = VOTE_TREE if is_vote_tree else "random embeddings" if vectors is None else "pretrained embeddings"
    model = ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **_DROPOUT[start] | values))

    weight = model.get_input_embeddings().weight.detach().mul_(_NEW_EMBEDDING_SCALE)
    taught = 0 if teacher is None else round(_TEACHER_SHARE * weight.shape[1])
    if vectors is not None:
        found = fill_embeddings(weight, tokenizer, vectors, taught)
        logger.info(f"{found:,} of {len(tokenizer):,} tokens start from pretrained vectors.")
    if teacher is not None and taught:  # it knows what rare words mean for this task
        columns = teacher.word_vectors(list(map(as_text, meanings(tokenizer))), taught)
        weight[:, -columns.shape[1] :] = like_new(columns, weight.shape[1])
    if is_vote_tree:
        # The hidden units pass on each number of an embedding and its negative, and no token has a vote yet.
        hidden, unit = model.model.encoder.hidden.weight.detach(), torch.eye(weight.shape[1])
        hidden[: 2 * len(unit)] = torch.stack([unit, -unit], dim=1).flatten(0, 1)[: len(hidden)]
        model.model.encoder.votes.output.weight.detach().zero_()
    return TorchModel(model, tokenizer)


def _known_tokens(counts: Counter[str], vectors: PretrainedVectors, most: int | None) -> list[str]:
    """With a vector to start from, a word is worth a token even if training meets it seldom or never."""
    if isinstance(vectors, PackageTable):
        words, most = vectors.words, len(vectors.words) if most is None else most
    else:
        words = [word_pieces.folded(word) for word in vectors.words if word.isalpha() and len(word) > 1]
    if most is not None and most >= len(words):
        return words
    whole = set(words)
    seen = (word for word, _ in counts.most_common() if word in whole)
    return list(dict.fromkeys([*seen, *words]))[: _PRETRAINED_WORDS if most is None else most]


def refitted(start: TorchModel, labels: Labels, fitted: dict[str, Any], units: dict[str, float]) -> TorchModel:
    """The starting model for this task. A vote-tree may gain labels. For other labels, the head starts afresh."""
    known, is_vote_tree = start.labels, start.config.encoder_type == VOTE_TREE
    added = len(labels.names) - len(known.names)
    keeps = labels == replace(known, names=known.names + labels.names[len(known.names) :] * is_vote_tree)
    keeps &= start.config.sentence_pairs == fitted["sentence_pairs"]
    values = start.config.to_dict() | fitted | {"label2id": None}
    if not keeps:
        values |= units | {"num_pairs": 0, "thresholds": None, "always_label": False}
    elif values["thresholds"]:
        values["thresholds"] += [sum(values["thresholds"]) / len(known.names)] * added
    model, weights = ARTreeForSequenceClassification(ARTreeConfig(**values)), start.model.state_dict()
    parts = tuple(f"{name}." for name, part in model.named_modules() if getattr(part, "depends_on_labels", False))
    if not keeps:
        logger.info("The data shares no label with the model, or has another task, so the model gets a new head.")
        weights = {name: value for name, value in weights.items() if not name.startswith(parts)}
        if is_vote_tree:
            model.model.encoder.votes.output.weight.detach().zero_()
    elif added:
        logger.info(f"The model keeps its labels, and gains {listed(labels.names[-added:])}.")
        weights |= {name: _with_labels(name, weights[name], added, known) for name in weights if name.startswith(parts)}
    model.load_state_dict(weights, strict=keeps)
    return TorchModel(model, start.tokenizer)


def _with_labels(name: str, values: Tensor, added: int, known: Labels) -> Tensor:
    """One of a vote-tree's weights, with more labels. No word speaks for those yet, and their base is low."""
    if not values.is_floating_point():
        return values
    axis = 0 if ".output." in name else 1
    new = values.mean(axis, keepdim=True) * (known.problem_type == SINGLE) - _UNLIKELY * (".base." in name)
    return torch.cat([values, *[new] * added], dim=axis)


def on_backbone(name: str, values: dict[str, Any]) -> TorchModel:
    """On a pretrained encoder, with its tokenizer."""
    backbone, tokenizer = load_encoder(name)
    fitted = {"backbone_config": backbone.config, "vocab_size": len(tokenizer)}
    model = ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **values | fitted))
    model.model.backbone.load_state_dict(backbone.state_dict())
    return TorchModel(model, tokenizer)
