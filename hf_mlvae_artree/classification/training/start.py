"""The model that `artree train` starts from."""

import logging
from collections import Counter
from typing import Any

from transformers import PreTrainedTokenizerFast

from ...configuration.artree import ARTreeConfig
from ...configuration.votes import VOTE_TREE
from ...data.labels import Labels
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...text import word_pieces
from ...text.limits import MAX_TOKENS
from ...training.pretrained_parts import load_encoder
from ..torch_model import TorchModel
from .distillation import Teacher
from .embeddings import EnglishTable, WordVectors, as_text, fill_embeddings, like_new, load_word_vectors, spellings

logger = logging.getLogger(__name__)

_NEW_EMBEDDING_SCALE = 0.1  # a rare word keeps most of its random start, which is then noise to learn by heart
_TEACHER_SHARE = 0.18  # of the embeddings' width
_PRETRAINED_WORDS, _WIDEST = 20_000, 300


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
    elif values.get("encoder_type") != VOTE_TREE:
        values = {"dropout": 0.5} | values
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
    model = ARTreeForSequenceClassification(
        ARTreeConfig.from_tokenizer(tokenizer, **{"dropout": 0.1} | values | fitted)
    )
    model.model.backbone.load_state_dict(backbone.state_dict())
    return TorchModel(model, tokenizer)
