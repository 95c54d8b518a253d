"""The model that `artree train` starts from."""

import logging
from collections import Counter
from typing import Any

from transformers import PreTrainedTokenizerFast

from ...configuration.artree import ARTreeConfig
from ...configuration.votes import VOTE_TREE
from ...data.corpus import STREAM_SAMPLE
from ...data.labels import Labels
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...text import word_pieces
from ...text.limits import MAX_TOKENS
from ...training.examples import Table
from ...training.loading import load
from ...training.pretrained_parts import load_encoder
from ..options import ARTreeOptions
from ..torch_model import TorchModel
from .distillation import Teacher
from .embeddings import EnglishTable, WordVectors, as_text, fill_embeddings, like_new, load_word_vectors, spellings
from .settings import ARTreeSettings
from .targets import Targets

logger = logging.getLogger(__name__)

_NEW_EMBEDDING_SCALE = 0.1  # a rare word keeps most of its random start, which is then noise to learn by heart
_TEACHER_SHARE = 0.18  # of the embeddings' width
_PRETRAINED_WORDS, _WIDEST = 20_000, 300
_ROWS_FOR_FACTORS = 3000  # for each label
_DROPOUT: dict[str, dict[str, float]] = {  # of a new model, by what it is built on
    "pretrained embeddings": {},  # the config's own
    "random embeddings": {"dropout": 0.5},
    "backbone": {"dropout": 0.1},
    "votes": {"dropout": 0.4, "word_dropout": 0.1},
    "votes and factors": {"dropout": 0.55, "word_dropout": 0.1},
}


def starting_classifier(
    options: ARTreeOptions,
    settings: ARTreeSettings,
    encoder: str,
    train: Table,
    targets: Targets,
    saved: TorchModel | None,
    teacher: Teacher | None,
) -> TorchModel:
    """The model before training. A resumed run makes the same one again, and `Trainer` fills it in."""
    chosen, units = settings.config, targets.units(settings.config)
    fitted = targets.config_values(chosen.get("class_weights"), options.balanced)
    fitted["sentence_pairs"] = "text_pair" in train
    if saved is not None:
        return refitted(saved, targets.labels, fitted, units)
    values = chosen | fitted | units | {"encoder_type": encoder}
    if options.backbone:
        return on_backbone(options.backbone, _DROPOUT["backbone"] | values)
    vectors = starting_vectors(options.embeddings, chosen, bool(options.preset))
    start = "random embeddings" if vectors is None else "pretrained embeddings"
    if encoder == VOTE_TREE:
        # From few texts, factors learn the texts by heart rather than how words act on each other.
        use_factors = len(targets.values) >= _ROWS_FOR_FACTORS * max(len(targets.labels.names), 2)
        values, start = {"use_factors": use_factors} | values, "votes and factors" if use_factors else "votes"
    texts = (train["text"] + train.get("text_pair", []))[:: 1 + len(targets.values) // STREAM_SAMPLE]
    return new_classifier(texts, _DROPOUT[start] | values, vectors, settings.pretrained_words, teacher)


def saved_classifier(name: str, settings: ARTreeSettings) -> TorchModel:
    """The model of -m, with the settings laid over its own."""
    values = {key: value for key, value in settings.config.items() if key != "class_weights"}
    return TorchModel(*load(ARTreeForSequenceClassification, name, "cpu", **values))


def starting_vectors(embeddings: str | None, values: dict[str, Any], is_preset: bool) -> WordVectors | None:
    """Those that the user names, or else the English table, which is for its own width and not for a preset."""
    if embeddings:
        return load_word_vectors(embeddings)
    table = EnglishTable()
    return None if is_preset or values.get("embedding_size") not in (None, table.table.shape[1]) else table


def new_classifier(
    texts: list[str], values: dict[str, Any], vectors: WordVectors | None, words: int | None, teacher: Teacher | None
) -> TorchModel:
    """With a tokenizer for the texts, and for up to `words` of those that the `vectors` know."""
    counts = word_pieces.count_words(texts)
    known = [] if vectors is None else _known_tokens(counts, vectors, words)
    tokenizer = classifier_tokenizer([*known, *word_pieces.learn_tokens(counts, known, values.get("vocab_size", 8000))])
    ends = tokenizer.convert_tokens_to_ids(word_pieces.SENTENCE_ENDS)
    fitted = {"vocab_size": len(tokenizer), "sentence_end_token_ids": ends, "join_sentence_ends": True}
    if vectors is not None:
        values = {"embedding_size": min(vectors.table.shape[1], _WIDEST)} | values
    model = ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **values | fitted))
    weight = model.get_input_embeddings().weight.detach().mul_(_NEW_EMBEDDING_SCALE)
    taught = 0 if teacher is None else round(_TEACHER_SHARE * weight.shape[1])
    if vectors is not None:
        found = fill_embeddings(weight, tokenizer, vectors, taught)
        logger.info(f"{found:,} of {len(tokenizer):,} tokens start from pretrained vectors.")
    if teacher is not None and taught:  # it knows what rare words mean for this task
        columns = teacher.word_vectors(list(map(as_text, spellings(tokenizer))), taught)
        weight[:, -columns.shape[1] :] = like_new(columns, weight.shape[1])
    return TorchModel(model, tokenizer)


def _known_tokens(counts: Counter[str], vectors: WordVectors, most: int | None) -> list[str]:
    """With a vector to start from, a word is worth a token even if training meets it seldom or never."""
    if isinstance(vectors, EnglishTable):
        words, most = vectors.words, len(vectors.words) if most is None else most
    else:
        words = [word_pieces.folded(word) for word in vectors.words if word.isalpha() and len(word) > 1]
    if most is not None and most >= len(words):
        return words
    whole = set(words)
    seen = (word for word, _ in counts.most_common() if word in whole)
    return list(dict.fromkeys([*seen, *words]))[: _PRETRAINED_WORDS if most is None else most]


def classifier_tokenizer(tokens: list[str]) -> PreTrainedTokenizerFast:
    """The word-piece tokenizer, for transformers."""
    return PreTrainedTokenizerFast(
        tokenizer_object=word_pieces.word_piece_tokenizer(tokens),
        pad_token=word_pieces.PAD,
        bos_token=word_pieces.BOS,
        eos_token=word_pieces.EOS,
        unk_token=word_pieces.UNKNOWN,
        model_max_length=MAX_TOKENS,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
    )


def refitted(start: TorchModel, labels: Labels, fitted: dict[str, Any], units: dict[str, float]) -> TorchModel:
    """The starting model for this task. The parts that depend on the labels start afresh if those differ."""
    same_task = start.labels == labels and start.takes_pairs == fitted["sentence_pairs"]
    values = start.model.config.to_dict() | fitted | {"label2id": None}
    model = ARTreeForSequenceClassification(ARTreeConfig(**values if same_task else values | units | {"num_pairs": 0}))
    weights = start.model.state_dict()
    if not same_task:
        logger.info("The labels differ from the model's, so it gets a new head.")
        parts = tuple(f"{name}." for name, part in model.named_modules() if getattr(part, "depends_on_labels", False))
        weights = {name: value for name, value in weights.items() if not name.startswith(parts)}
    model.load_state_dict(weights, strict=same_task)
    return TorchModel(model, start.tokenizer)


def on_backbone(name: str, values: dict[str, Any]) -> TorchModel:
    """On a pretrained encoder, with its tokenizer."""
    backbone, tokenizer = load_encoder(name)
    fitted = {"backbone_config": backbone.config, "vocab_size": len(tokenizer)}
    model = ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **values | fitted))
    model.model.backbone.load_state_dict(backbone.state_dict())
    return TorchModel(model, tokenizer)
