"""The `artree` command."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..data.atomic import check_output_path
from ..text.batches import chunks
from ..text.truncation import counting_truncation
from . import options, reading
from .audit import audit
from .printing import print_json
from .program import Program
from .results import print_explanation, print_scores, print_trees
from .training import train_artree

if TYPE_CHECKING:
    from ..classification.predictor import Predictor
    from ..data.source import Source

logger = logging.getLogger(__name__)

_STARTER = "sentiment-votes"
_threshold = click.option(
    "--threshold",
    type=float,
    metavar="P",
    help="With several labels, predict each from this probability.  [default: the model's own for each label]",
)


@click.group(cls=Program, commands=[train_artree, audit])
def artree() -> None:
    """Classify texts, and see which words mattered.

    DATA is a file (JSONL, CSV, TSV, Excel, Parquet or text), a folder of splits, or a Hub dataset.
    """


@artree.command()
@click.argument("data")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the rows to a .csv, .tsv, .xlsx or .jsonl file.")
@click.option("--unsure-below", type=float, metavar="P", help="Mark the rows whose label has a lower probability.")
@_threshold
@options.overwrite
@options.model(_STARTER)
@options.device
@options.split
@reading.source("pair")
def predict(
    source: "Source",
    output: Path | None,
    unsure_below: float | None,
    threshold: float | None,
    overwrite: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Label each row of DATA, in order: as lines of JSON, or as new columns beside the row's own."""
    from ..classification.labelling import check_unsure_below, json_results, save_results

    reading.check_output(output, source, overwrite)
    predictor = _predictor(model, device, threshold)
    check_unsure_below(predictor, unsure_below)
    source = predictor.form.reading(source)
    rows = source.rows(source.choose_split(split))
    with counting_truncation():
        if output is None:
            for result in json_results(predictor, rows, unsure_below):
                print_json(result)
        else:
            logger.info(f"Wrote {save_results(predictor, rows, output, unsure_below):,} rows to {output}.")


@artree.command()
@click.argument("texts", nargs=-1)
@click.option("--data", metavar="DATA", help="Explain each row of this, in place of TEXTS.")
@click.option("--against", metavar="LABEL", help="Show why it is not this label.  [default: the runner-up]")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Draw into an .svg (one text) or .html file.")
@_threshold
@options.overwrite
@options.as_json
@options.model(_STARTER)
@options.device
@options.split
@reading.source("pair")
def explain(
    texts: tuple[str, ...],
    source: "Source | None",
    against: str | None,
    output: Path | None,
    threshold: float | None,
    overwrite: bool,
    as_json: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Show how each word bears on each text's label. A model of pairs or fields takes as many TEXTS at a time."""
    from ..classification.pictures.pages import save_trees
    from ..classification.pictures.tree_view import TreeView, rival_column

    reading.check_one_input(texts, source)
    _check_file(output, (".svg", ".html", ".htm"), source, overwrite)
    predictor = _predictor(model, device, threshold)
    labels, has_shares = predictor.labels, predictor.has_shares
    rival = None if against is None else rival_column(labels, against, has_shares)
    results = predictor.explain(_inputs(predictor, texts, source, split), subtrees=as_json or not has_shares)
    views: Iterable[TreeView] = (TreeView(result, labels, rival) for result in results)
    with counting_truncation():
        if output is not None:
            save_trees(views := list(views) if as_json else views, output)
        if as_json:
            for view in views:
                print_explanation(view)
        elif output is None:
            print_trees(views)


@artree.command()
@click.argument("data")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write a report to this .html file.")
@click.option(
    "--mistakes", type=Path, metavar="FILE", help="Write the wrong rows to a .csv, .tsv, .xlsx or .jsonl file."
)
@click.option("--faithfulness", is_flag=True, help="Test the model's ranking of words beside four other methods.")
@click.option("--root-words", type=options.POSITIVE, metavar="N", help="List the N commonest roots for each class.")
@_threshold
@options.overwrite
@options.as_json
@options.model(_STARTER)
@options.device
@options.split
@reading.source("pair", label_names=True)
def evaluate(
    source: "Source",
    output: Path | None,
    mistakes: Path | None,
    faithfulness: bool,
    root_words: int | None,
    threshold: float | None,
    overwrite: bool,
    as_json: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Score a classifier on DATA."""
    from ..classification import evaluation
    from ..classification.labelling import save_results
    from ..classification.scoring import ScoredSplit

    _check_file(output, (".html", ".htm"), source, overwrite)
    reading.check_output(mistakes, source, overwrite)
    scored = ScoredSplit.of(_predictor(model, device, threshold), source, split)
    metrics = scored.metrics()
    with counting_truncation() as counted_again:
        if faithfulness:
            from ..classification.neural.torch_model import TorchModel

            metrics["faithfulness"] = evaluation.faithfulness(TorchModel.from_pretrained(model, device), scored)
        if root_words:
            metrics["root_words"] = evaluation.root_words(scored, root_words)
        if output is not None:
            evaluation.save_report(scored, metrics, f"{Path(model).name} on {Path(source.name).name}", output)
        if mistakes is not None:
            count = save_results(scored.predictor, (scored.rows[row] for row in scored.mistakes()), mistakes)
            logger.info(f"Wrote {count:,} rows to {mistakes}.")
        counted_again.clear()
    print_json(metrics) if as_json else print_scores(metrics)


@artree.command()
@click.option("-o", "--output", required=True, type=Path, metavar="FOLDER", help="Where to write the files.")
@options.overwrite
@options.model(_STARTER)
@options.device
def export(output: Path, overwrite: bool, model: str, device: str | None) -> None:
    """Write a vote-tree or ar-tree as model.onnx and tokenizer.json, and check it against the model."""
    from ..classification.neural.export.folder import export_model
    from ..classification.neural.torch_model import TorchModel

    export_model(TorchModel.from_pretrained(model, device), output, overwrite)
    logger.info(f"Wrote {output}, whose results agree with the model's.")


def _predictor(name: str, device: str | None, threshold: float | None) -> "Predictor":
    from ..classification.predictor import Predictor, open_runtime
    from ..training.model_files import model_folder

    return Predictor(open_runtime(model_folder(name), device), threshold)


def _check_file(path: Path | None, endings: tuple[str, ...], source: "Source | None", overwrite: bool) -> None:
    if path is not None:
        if path.suffix.lower() not in endings:
            raise ValueError(f"{path} must end in {' or '.join(endings)}.")
        reading.check_not_read(path, source)
        check_output_path(path, overwrite)


def _inputs(
    predictor: "Predictor", texts: tuple[str, ...], source: "Source | None", split: str | None
) -> Iterable[Any]:
    """The texts to explain, as `Classifier` takes them."""
    from ..classification.labelling import row_input

    form = predictor.form
    if source is not None:
        source = form.reading(source)
        return map(row_input, source.rows(source.choose_split(split)))
    if len(texts) % form.size:
        kind = f"reads {', '.join(form.fields)}" if form.fields else "classifies pairs"
        raise click.UsageError(f"This model {kind}: give the texts {form.size} at a time.")
    return texts if form.size == 1 else map(tuple, chunks(texts, form.size))
