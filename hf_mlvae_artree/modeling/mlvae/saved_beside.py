"""Drop what was measured on a model's weights once training has changed them, whichever loop did the training."""

import logging
import zlib
from typing import Any

import numpy as np
import torch
from torch import nn

from ...configuration.mlvae import MLVAEConfig
from ..base import PackedModel

logger = logging.getLogger(__name__)

_MEASURED = ("attributes", "label_codes", "score_limits")  # fields of the config
_ROWS, _COLUMNS = 64, 64  # that are read of each matrix


class SavedBesideWeights(PackedModel):
    """Directions, label codes, score limits and the word list hold only for the weights that they were saved with."""

    config: MLVAEConfig

    def forget_if_trained(self) -> None:
        """Drop them if the weights have changed since the last call, and note the present weights in the config."""
        config = self.config
        if not self._has_measurements():
            config.weights_fingerprint = None
            return
        found = weights_fingerprint(self)
        if found is not None:
            if config.weights_fingerprint not in (None, found):
                logger.info("The weights have changed, so what was measured on the earlier ones no longer applies.")
                config.update({name: {} for name in _MEASURED})
                config.context_gain, config.lexicon_is_stale = None, config.lexicon_size > 0
                self.generation_config.known_words = found = None
            config.weights_fingerprint = found

    def train(self, mode: bool = True) -> Any:
        """As in torch. `from_pretrained` ends with this call, and `Trainer` makes it before each step."""
        self.forget_if_trained()
        return super().train(mode)

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        """As in transformers."""
        self.forget_if_trained()
        super().save_pretrained(*args, **kwargs)

    def _has_measurements(self) -> bool:
        has_words = self.config.lexicon_size and not self.config.lexicon_is_stale
        has_gain = self.config.context_gain is not None
        return bool(has_words) or has_gain or any(getattr(self.config, name) for name in _MEASURED)


def weights_fingerprint(model: nn.Module) -> int | None:
    """A hash of the signs of each matrix's first weights, or None if they are not in memory.

    Training flips some of them within a step or two. Another device, a lower precision or added tokens flip none.
    """
    matrices = [values.detach()[:_ROWS, :_COLUMNS] for values in model.parameters() if values.ndim > 1]
    if not matrices or any(values.is_meta for values in matrices):
        return None
    return sum(zlib.crc32(np.packbits(torch.signbit(values.cpu()).numpy()).tobytes()) for values in matrices)
