"""A vote-tree on a frozen backbone: its start, and the backbone's states as features for the solver."""

import hashlib
from typing import Any

import numpy as np
import torch
from tokenizers import AddedToken, Regex, Tokenizer, normalizers

from ...configuration.artree import ARTreeConfig
from ...configuration.token_kinds import backend_token_kinds
from ...configuration.votes import LAYER_WEIGHTS, VoteConstants
from ...modeling.artree.words import find_words
from ...modeling.batching import map_by_length, pad
from ...text.fields import FIELD_SEPARATOR
from ...text.ignoring import ignored_regex
from ...text.limits import encode_truncated
from ...text.word_pieces import IGNORED, tokenizer_settings
from ...training.part_checks import AS_ENCODER, check_encoder, refusing
from ..votetree.model import VoteModel
from ..votetree.start import WHOLE_TEXT, without_votes
from .sentence_encoders import cached_reading, fingerprint, open_sentence_encoder
from .torch_model import TorchModel

_LONGEST_WINDOW = 256  # tokens. Attention over more takes longer, and few encoders were trained on more.
_SPECIAL_TOKENS = ("pad_token", "bos_token", "eos_token", "unk_token", "cls_token", "sep_token", "mask_token")


def on_backbone(name: str, prompt: str | None, config: dict[str, Any], seed: int) -> VoteModel:
    """A new vote-tree with this encoder and its tokenizer. `config` holds the fields that the labels give."""
    encoder, prompt = open_sentence_encoder(name, prompt, "cpu")
    backbone, own = encoder.transformers_model, encoder.tokenizer
    if backbone.config.is_encoder_decoder or own.pad_token is None:
        raise ValueError(f"{name} is not a text encoder such as BERT, RoBERTa or MiniLM.")
    with refusing(name, AS_ENCODER):
        check_encoder(backbone, own)

    tokenizer = Tokenizer.from_str(own.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # Neither of these reaches the backbone, so it needs no embedding for them.
    tokenizer.add_tokens([AddedToken(FIELD_SEPARATOR, normalized=False), AddedToken(IGNORED, lstrip=True)])
    special = {role: str(getattr(own, role)) for role in _SPECIAL_TOKENS if getattr(own, role) is not None}
    plain = {name: value for name, value in tokenizer_settings(WHOLE_TEXT).items() if name not in _SPECIAL_TOKENS}
    tokenizer_config = plain | special | {"splits_at_spaces": False}

    start, end = _around_a_text(tokenizer, prompt)
    room = min(encoder.max_seq_length, _LONGEST_WINDOW) - len(start) - len(end)
    if room < 1:
        raise ValueError(f"The prompt leaves {name} no room for a text: give a shorter one with --set prompt=TEXT.")
    constants = VoteConstants.new(tokenizer.token_to_id(IGNORED))
    constants = constants._replace(window_tokens=room, window_start=start, window_end=end)

    fitted = ARTreeConfig.from_tokenizer(own)
    names = ("pad_token_id", "bos_token_id", "eos_token_id", "sentence_end_token_ids", "join_sentence_ends")
    backbone.config.name_or_path = ""  # which is a folder of this machine
    config = config | {name: getattr(fitted, name) for name in names}
    config |= {
        "vocab_size": tokenizer.get_vocab_size(),
        "token_kinds": backend_token_kinds(tokenizer, own.all_special_ids, own.unk_token_id),
        "backbone_config": backbone.config.to_dict(),
    }
    # The states hold what the words mean, and static embeddings beside them gain nothing, so these are empty.
    embeddings = np.zeros((config["vocab_size"], 1), np.float32)
    model = without_votes(tokenizer, tokenizer_config, embeddings, config, constants, seed)

    shape = (len(LAYER_WEIGHTS), backbone.config.hidden_size)
    arrays = {f"context.backbone.{key}": values.numpy() for key, values in backbone.state_dict().items()}
    arrays["context.centre"] = np.zeros(shape, np.float32)
    arrays["votes.context.weight"] = np.zeros((model.config.num_labels, shape[0] * shape[1]), np.float32)
    return model.with_arrays(arrays)


def ignore_on_backbone(model: VoteModel, entries: tuple[str, ...]) -> None:
    """Make its tokenizer read these as the silent token, in place. That comes first, since it may strip accents."""
    steps = [normalizers.Replace("’", "'"), normalizers.Replace(Regex(ignored_regex(entries)), IGNORED)]
    own = [] if model.tokenizer.normalizer is None else [model.tokenizer.normalizer]
    model.tokenizer.normalizer = normalizers.Sequence([*steps, *own])


def mean_states(model: VoteModel, device: torch.device, texts: list[str]) -> np.ndarray:
    """(texts, fields, layers, width), with NaN for a field without a token."""
    classifier = TorchModel.of_vote_tree(model, device)
    context, constants = classifier.model.model.encoder.context, model.constants
    reading = (constants.window_tokens, constants.window_start, constants.window_end, len(constants.field_weights))
    identity = (fingerprint(context.backbone), reading, hashlib.sha256(model.tokenizer.to_str().encode()).hexdigest())

    @torch.inference_mode()
    def read(some: list[str]) -> np.ndarray:
        rows = [encoding.ids for encoding in encode_truncated(classifier.tokenizer, some)[0]]

        def batch_states(batch: list[int]) -> torch.Tensor:
            ids = pad([rows[index] for index in batch], classifier.tokenizer).to(device)
            return context.mean_states(find_words(classifier.config, ids, None, None, None))

        return map_by_length(batch_states, rows).numpy()

    return cached_reading("backbone", identity, texts, read)


def _around_a_text(tokenizer: Tokenizer, prompt: str) -> tuple[list[int], list[int]]:
    """The tokens that the encoder expects before a text, with the prompt's, and those after it."""
    encoding = tokenizer.encode("a")
    places = [place for place, is_special in enumerate(encoding.special_tokens_mask) if not is_special]
    prompt_ids = tokenizer.encode(prompt.rstrip(), add_special_tokens=False).ids
    return encoding.ids[: places[0]] + prompt_ids, encoding.ids[places[-1] + 1 :]
