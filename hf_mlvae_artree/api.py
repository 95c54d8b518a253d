"""Training from Python, and the entry that the `train` commands share with it."""

import os
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .data.source import Source
from .text.messages import shown_messages
from .training.folder import Folder
from .training.request import Request

if TYPE_CHECKING:
    from .classification.classifier import Classifier
    from .generation.latent_space import LatentSpace

_READING = ("text_column", "label_column", "pair_column", "condition_column", "encoding", "streaming", "header")


def train_artree(data: Any, output: str | os.PathLike[str], **options: Any) -> "Classifier":
    """Train a classifier, as `artree train` does, and open it.

    Args:
        data: Whatever `load_corpus` takes.
        output: The folder to save it in.
        options: The command's flags, as in `epochs=3` or `text_column="body"`. `set` is a dict of settings.
    """
    from .classification.classifier import Classifier

    _train_from_python("artree", data, output, options)
    return Classifier.from_pretrained(output, options.get("device"))


def train_mlvae(data: Any, output: str | os.PathLike[str], **options: Any) -> "LatentSpace":
    """Train an ml-VAE, as `mlvae train` does, and open it. The arguments are as in `train_artree`."""
    from .generation.latent_space import LatentSpace

    _train_from_python("mlvae", data, output, options)
    return LatentSpace.from_pretrained(output, options.get("device"))


def train(family: str, source: Source, output: str | os.PathLike[str], options: Mapping[str, Any]) -> dict[str, float]:
    """Run a family's recipe, and return its validation figures. Torch is imported only once the folder is ours."""
    request = Request.of(family, output, options)
    folder = Folder(request.output)
    with folder.claimed("resume" in request.options, "overwrite" in request.options):
        from .training.hub import signed_in

        with signed_in(request.token):
            return import_module(
                {"artree": ".classification", "mlvae": ".generation"}[family] + ".training.recipe", __package__
            ).train(source, request, folder)


def _train_from_python(family: str, data: Any, output: str | os.PathLike[str], options: dict[str, Any]) -> None:
    others = dict(options)
    reading = {name: others.pop(name) for name in _READING if name in others}
    if others.pop("no_header", False):
        reading["header"] = False
    with shown_messages():
        train(family, Source(data, **reading), output, others)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:  # every process opens what the first one saves
        from accelerate.utils import wait_for_everyone

        wait_for_everyone()
