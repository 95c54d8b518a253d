"""The `artree` command."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..data.atomic import check_output_path, write_file
from ..text.batches import chunks
from ..text.limits import warn_of_truncation
from . import options, reading
from .audit import audit
from .printing import print_json
from .program import Program
from .results import print_explanation, print_scores, print_trees
from .training import train_artree

if TYPE_CHECKING:
    from ..classification.pictures.tree_view import TreeView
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
_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.group(cls=Program, commands=[train_artree, audit])
def artree() -> None:
    """Classify texts, and see which words mattered.

    DATA is a file (JSONL, CSV, TSV, Excel, Parquet or text), a folder of splits, or a Hub dataset.
    """


@artree.command()
@click.argument("data")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the rows to a .csv, .tsv, .xlsx or .jsonl file.")
@click.option("--unsure-below", type=float, metavar="P", help="Mark the rows whose label has a lower probability.")
@click.option(
    "--reject", type=_SHARE, metavar="SHARE", help="Turn strange texts away, at the price of this share of usual ones."
)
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
    reject: float | None,
    threshold: float | None,
    overwrite: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Label each row of DATA, in order: as lines of JSON, or as new columns beside the row's own."""
    from ..classification.labelling import Labeller

    reading.check_output(output, source, overwrite)
    predictor = _predictor(model, device, threshold, with_novelty=reject is not None)
    labeller = Labeller(predictor, unsure_below, reject)
    source = predictor.form.reading(source)
    rows = source.rows(source.choose_split(split))
    if output is None:
        for result in labeller.json_results(rows):
            print_json(result)
    else:
        labeller.save(rows, output, overwrite)
    labeller.log_counts()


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
    reading.check_one_input(texts, source)
    _check_file(output, (".svg", ".html", ".htm"), source, overwrite)
    predictor = _predictor(model, device, threshold)
    inputs = _inputs(predictor, texts, source, split)
    views: Iterable[tuple[str, TreeView]] = _views(predictor, inputs, against, as_json)
    if output is not None:
        if as_json:
            views = list(views)  # they are read twice
        write_file(output, _picture(views, output), overwrite)
    if as_json:
        for _, view in views:
            print_explanation(view)
    elif output is None:
        print_trees(view for _, view in views)


@artree.command()
@click.argument("data")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write a report to this .html file.")
@click.option(
    "--mistakes", type=Path, metavar="FILE", help="Write the wrong rows to a .csv, .tsv, .xlsx or .jsonl file."
)
@click.option("--baseline", metavar="MODEL", help="Count the rows that are mended and broken, beside this older model.")
@click.option(
    "--reject", type=_SHARE, metavar="SHARE", help="Count how many rows of other labels this would turn away."
)
@click.option("--faithfulness", is_flag=True, help="Test the model's ranking of words beside other methods.")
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
    baseline: str | None,
    reject: float | None,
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
    from ..classification.comparison import Comparison, check_comparable
    from ..classification.labelling import Labeller
    from ..classification.scoring import ScoredSplit

    _check_file(output, (".html", ".htm"), source, overwrite)
    reading.check_output(mistakes, source, overwrite)
    predictor = _predictor(model, device, threshold, with_novelty=reject is not None)
    older = None
    if baseline is not None:
        older = _predictor(baseline, device, threshold)
        check_comparable(predictor, older)

    scored = ScoredSplit.of(predictor, source, split, reject)
    metrics = scored.metrics()
    comparison = None
    if older is not None:
        comparison = Comparison.of(scored, older)
        metrics["baseline"] = comparison.metrics()
    if faithfulness:
        from ..classification.neural.torch_model import TorchModel

        metrics["faithfulness"] = evaluation.faithfulness(TorchModel.from_pretrained(model, device), scored)
    if root_words:
        metrics["root_words"] = evaluation.root_words(scored, root_words)

    if output is not None:
        from ..classification.report import report_page

        title = f"{Path(model).name} on {Path(source.name).name}"
        write_file(output, report_page(title, scored, metrics, comparison), overwrite)
    if mistakes is not None:
        Labeller(predictor).save((scored.rows[row] for row in scored.mistakes()), mistakes, overwrite)
    if as_json:
        print_json(metrics)
    else:
        print_scores(metrics)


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


def _predictor(name: str, device: str | None, threshold: float | None, with_novelty: bool = False) -> "Predictor":
    from ..classification.predictor import Predictor, open_runtime
    from ..saved.model_files import model_folder

    return Predictor(open_runtime(model_folder(name), device), threshold, with_novelty)


def _check_file(path: Path | None, endings: tuple[str, ...], source: "Source | None", overwrite: bool) -> None:
    if path is not None:
        if path.suffix.lower() not in endings:
            raise ValueError(f"{path} must end in {' or '.join(endings)}.")
        reading.check_not_read(path, source)
        check_output_path(path, overwrite)


def _inputs(
    predictor: "Predictor", texts: tuple[str, ...], source: "Source | None", split: str | None
) -> Iterable[tuple[str, Any]]:
    """Each text to explain, as `Classifier` takes it, after its place."""
    from ..classification.labelling import row_input

    form = predictor.form
    if source is not None:
        source = form.reading(source)
        return ((Path(row.where).name, row_input(row)) for row in source.rows(source.choose_split(split)))
    if len(texts) % form.size:
        kind = f"reads {', '.join(form.fields)}" if form.fields else "classifies pairs"
        raise click.UsageError(f"This model {kind}: give the texts {form.size} at a time.")
    items = texts if form.size == 1 else map(tuple, chunks(texts, form.size))
    return ((f"Text {number}", item) for number, item in enumerate(items, 1))


def _views(
    predictor: "Predictor", inputs: Iterable[tuple[str, Any]], against: str | None, as_json: bool
) -> Iterator[tuple[str, "TreeView"]]:
    """Each input's place and view. After the last, say how many were truncated."""
    from ..classification.pictures.tree_view import TreeView, rival_column

    rival = None if against is None else rival_column(predictor.labels, against, predictor.has_shares)
    for_places, for_texts = tee(inputs)
    results = predictor.explain((item for _, item in for_texts), subtrees=as_json or not predictor.has_shares)
    count = truncated = 0
    for result, (place, _) in zip(results, for_places, strict=True):
        count += 1
        truncated += result.truncated
        yield place, TreeView(result, predictor.labels, rival)
    warn_of_truncation(truncated, count, predictor.runtime.max_tokens)


def _picture(views: Iterable[tuple[str, "TreeView"]], path: Path) -> str:
    from ..classification.pictures.pages import explanations_page, tree_svg

    if path.suffix.lower() != ".svg":
        return explanations_page(views)
    first_two = [view for _, view in islice(views, 2)]
    if len(first_two) != 1:
        raise ValueError(f"An .svg file holds one text's tree. For several, write to {path.with_suffix('.html')}.")
    return tree_svg(first_two[0])
