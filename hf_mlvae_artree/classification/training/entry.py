"""Where the training of a classifier begins. Torch loads only once the options, folder and columns are in order."""

import os
from typing import TYPE_CHECKING, Any

from ...data.corpus import survey
from ...data.labels import Labels
from ...text.messages import shown_messages
from ...training.options import takes
from ...training.run import Run
from ..options import ARTreeOptions

if TYPE_CHECKING:
    from ..classifier import Classifier


@takes(ARTreeOptions)
def train_artree(data: Any, output: str | os.PathLike[str], **options: Any) -> "Classifier":
    """Train a classifier, as `artree train` does, and open it.

    Args:
        data: Whatever `load_corpus` takes.
        output: The folder to save it in.
        options: The command's flags, as in `epochs=3` or `text_column="body"`. `set` is a dict of settings.
    """
    chosen = ARTreeOptions(**options)
    with shown_messages():
        train(data, output, chosen)

    from ..classifier import Classifier

    return Classifier.from_pretrained(output, chosen.device)


def train(data: Any, output: str | os.PathLike[str], options: ARTreeOptions) -> dict[str, float]:
    """Train a classifier, save it, and return its validation metrics."""
    with Run.claim(data, output, options) as run:
        if not (options.teacher or run.columns.labels or any(r.has_label_column for r in survey(run.source, "train"))):
            Labels.find(survey(run.source, "train"))  # which names the columns that there are

        if not (options.set or options.model or options.teacher or options.streaming):  # which torch must check first
            Labels.find(run.rows, options.task)  # so that data past a limit is refused at once

        from .recipe import train_classifier

        return train_classifier(run, options)
