"""Where the training of a classifier begins: read the rows, choose one of three ways to fit, and save the result."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...data.corpus import survey
from ...data.labels import Labels
from ...text.messages import shown_messages
from ...training.options import takes
from ...training.run import Run, is_main_process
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


def train(
    data: Any, output: str | os.PathLike[str], options: ARTreeOptions, row_weights: Sequence[float] | None = None
) -> dict[str, float]:
    """Train a classifier and save it. Returns its metrics on held-out texts, and the figures to set beside them."""
    from . import vote_trees
    from .job import Job

    with Run.claim(data, output, options) as run:
        has_labels = run.columns.labels or any(row.has_label_column for row in survey(run.source, "train"))
        if not (options.teacher or has_labels):
            Labels.find(survey(run.source, "train"))  # whose refusal names the columns that there are
        job = Job.start(run, options, row_weights)
        if job.by_steps:
            from ..neural.steps import fit_by_steps

            trained = fit_by_steps(run, job)
        else:
            fitted = vote_trees.correct(job) if job.saved else vote_trees.solve(job)
            run.resolved |= fitted.record
            trained = fitted.trained()
        metrics = run.save(trained.config, trained.write, trained.fit)
    return metrics | trained.beside if is_main_process() else {}
