"""Where the training of an ml-VAE begins. Torch loads only once the options, folder and columns are in order."""

import os
import time
from typing import TYPE_CHECKING, Any

from ...text.messages import shown_messages
from ...training.options import takes
from ...training.run import Run
from ..options import MLVAEOptions

if TYPE_CHECKING:
    from ..latent_space import LatentSpace


@takes(MLVAEOptions)
def train_mlvae(data: Any, output: str | os.PathLike[str], **options: Any) -> "LatentSpace":
    """Train an ml-VAE, as `mlvae train` does, and open it. The arguments are as in `train_artree`."""
    chosen = MLVAEOptions(**options)
    with shown_messages():
        train(data, output, chosen)

    from ..latent_space import LatentSpace

    return LatentSpace.from_pretrained(output, chosen.device)


def train(data: Any, output: str | os.PathLike[str], options: MLVAEOptions) -> dict[str, float]:
    """Train an ml-VAE, save it, and return its validation metrics."""
    started = time.monotonic()
    with Run.claim(data, output, options) as run:
        if run.columns.fields:
            raise ValueError("An ml-VAE learns one column of texts: give one --text-column, or a --condition-column.")
        if not (options.set or options.model):
            _ = run.rows  # with no settings to check first, data past a limit is refused at once

        from .recipe import train_space

        return train_space(run, options, started)
