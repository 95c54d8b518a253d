"""Save with a model the decoding rules for `generate`, and the words of its training texts."""

import torch

from ...configuration.token_kinds import token_kinds
from ...modeling.base import kinds_table
from ...modeling.internals import saved_in_full
from ...modeling.mlvae.lexicon import Lexicon, lexicon_keys
from ...modeling.mlvae.rules.chosen import default_settings
from ...text.private import without_private
from ...training.splits import Splits
from ..latent_space import LatentSpace

_MOST_TOKENS = 8_000_000  # that are read
_SAVED_RULES = ("well_formed", "repeat_ban", "paragraph_ban", "known_words")


def save_word_list(space: LatentSpace, splits: Splits, is_new: bool = True) -> None:
    """Add the words of the tokenized texts to the model's, and put the rules into its generation config.

    A pretrained decoder knows more words than the texts hold, and so may a saved model without a list: they get none.
    """
    model, config = space.model, space.model.config
    model.forget_if_trained()
    if model.decoder.pretrained is None and (is_new or config.lexicon_size):
        kinds = token_kinds(space.tokenizer)
        keys = lexicon_keys(_public_tokens(space, splits), kinds_table(kinds, torch.device("cpu"))[:-1])
        if len(keys):
            keys = keys if model.lexicon is None else torch.cat([keys, model.lexicon.keys.cpu()]).unique()
            config.update({"lexicon_size": len(keys), "token_kinds": kinds, "lexicon_is_stale": False})
            model.lexicon = Lexicon(0)
            model.lexicon.keys = keys.to(model.device)
    defaults = default_settings(model.decoding_parts, is_greedy=False)
    rules = {name: defaults[name] for name in _SAVED_RULES}
    model.generation_config = saved_in_full(model.generation_config, **rules)


def _public_tokens(space: LatentSpace, splits: Splits) -> torch.Tensor:
    """The training texts' tokens, end to end, without those of numbers, codes and addresses that may be private."""
    backend, tokens = space.tokenizer.backend_tokenizer, []
    for batch in splits.train.iter(1000):
        for ids, text in zip(batch["input_ids"], backend.decode_batch(batch["input_ids"]), strict=True):
            public = without_private(text)
            tokens += ids if public == text else backend.encode(public).ids
        if len(tokens) > _MOST_TOKENS:
            break
    return torch.tensor(tokens)
