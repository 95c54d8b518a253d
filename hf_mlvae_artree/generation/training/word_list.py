"""Save with a model what the decoding rules need to know of its training texts."""

import numpy as np
import torch

from ...configuration.token_kinds import token_kinds
from ...modeling.base import kinds_table
from ...modeling.mlvae.lexicon import Lexicon, lexicon_keys
from ...training.splits import Splits
from ..latent_space import LatentSpace

_MOST_TOKENS = 8_000_000  # that are read


def save_word_list(space: LatentSpace, splits: Splits) -> None:
    """Add the words of the tokenized texts to the model's. A pretrained decoder knows more words than they hold."""
    model, config = space.model, space.model.config
    if model.decoder.pretrained is not None:
        return
    parts: list[np.ndarray] = []
    for batch in splits.train.iter(1000):
        parts.append(np.concatenate(batch["input_ids"]))
        if sum(map(len, parts)) > _MOST_TOKENS:
            break
    kinds = token_kinds(space.tokenizer)
    keys = lexicon_keys(torch.from_numpy(np.concatenate(parts)), kinds_table(kinds, torch.device("cpu"))[:-1])
    if model.lexicon is not None:
        keys = torch.cat([keys, model.lexicon.keys.cpu()]).unique()
    if len(keys):
        model.lexicon, config.lexicon_size, config.token_kinds = Lexicon(0), len(keys), kinds
        model.lexicon.keys = keys.to(model.device)
