"""A new vote-tree, in which no token has a vote yet."""

from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ...configuration.votes import VOTE_TREE, VoteConstants
from ...text import word_pieces
from ...text.fields import FIELD_SEPARATOR
from ...text.limits import MAX_CHARACTERS
from .model import EMBEDDINGS, VoteModel

WHOLE_TEXT = 4 * MAX_CHARACTERS  # tokens, which no text reaches

_DROPOUT = {"dropout": 0.2, "word_dropout": 0.1}  # for `Trainer`, if it goes on from the solution


def on_word_pieces(tokenizer: Tokenizer, embeddings: np.ndarray, config: dict[str, Any], seed: int) -> VoteModel:
    """With one of our own tokenizers. `config` holds the fields that the labels and the settings give."""
    config = config | word_pieces.config_fields(tokenizer)
    constants = VoteConstants.new(tokenizer.token_to_id(word_pieces.UNKNOWN))
    return without_votes(tokenizer, word_pieces.tokenizer_settings(WHOLE_TEXT), embeddings, config, constants, seed)


def without_votes(
    tokenizer: Tokenizer,
    tokenizer_config: dict[str, Any],
    embeddings: np.ndarray,
    config: dict[str, Any],
    constants: VoteConstants,
    seed: int,
) -> VoteModel:
    """With any tokenizer, whose fields `config` holds too."""
    (tokens, width), labels = embeddings.shape, len(config["id2label"])
    if config["fields"]:  # the end token parts them too, as the stock pipeline gives a pair
        separators: list[Any] = [config["eos_token_id"], tokenizer.token_to_id(FIELD_SEPARATOR)]
        constants = constants._replace(separators=separators, field_weights=[1.0] * len(config["fields"]))
    config = _DROPOUT | {"hidden_size": 2 * width} | config
    config |= {"encoder_type": VOTE_TREE, "embedding_size": width, "vote_constants": constants.as_setting()}
    config |= {"use_factors": False, "num_pairs": 0}

    # The hidden units pass on each number of an embedding and its negative. Any further ones are random.
    units = config["hidden_size"]
    hidden = np.random.default_rng(seed).uniform(-1, 1, (units, width)) / width**0.5
    hidden[: 2 * width] = np.stack([np.eye(width), -np.eye(width)], axis=1).reshape(-1, width)[:units]
    zeros = {
        "hidden.bias": (units,),
        "votes.output.weight": (labels, units),
        "votes.output.bias": (labels,),
        "votes.token_rows.weight": (tokens, labels),
        "votes.base.weight": (1, labels),
    }
    arrays = {name: np.zeros(shape, np.float32) for name, shape in zeros.items()}
    arrays |= {EMBEDDINGS: embeddings, "hidden.weight": hidden.astype(np.float32), "votes.pair_keys": np.zeros(0, int)}
    return VoteModel.from_saved(config, arrays, tokenizer, tokenizer_config)
