"""The `artree` command."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..text.cuts import summed_cuts
from . import options, reading
from .printing import print_json
from .program import Program
from .results import print_scores, print_trees
from .training import train_artree

if TYPE_CHECKING:
    from ..classification.classifier import Classifier
    from ..data.source import Source

_STARTER = "sentiment-votes"


@click.group(cls=Program, commands=[train_artree])
def artree() -> None:
    """Classify texts, and see which words mattered.

    DATA is a file (JSONL, CSV, TSV, Excel, Parquet or text), a folder of splits, or a Hub dataset.
    """


@artree.command()
@click.argument("data")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the rows to a .csv, .tsv, .xlsx or .jsonl file.")
@click.option("--unsure-below", type=float, metavar="P", help="Mark the rows whose label has a lower probability.")
@options.model(_STARTER)
@options.device
@options.split
@reading.source("pair")
def predict(
    source: "Source", output: Path | None, unsure_below: float | None, model: str, device: str | None, split: str | None
) -> None:
    """Label each row of DATA, in order: as lines of JSON, or as new columns beside the row's own."""
    from ..classification.labelling import NEW_COLUMNS, check_threshold, json_results, table_results

    reading.check_output(output, source)
    classifier = _classifier(model, device)
    check_threshold(classifier, unsure_below)
    rows = source.rows(source.choose_split(split))
    with summed_cuts():
        if output is None:
            for result in json_results(classifier, rows, unsure_below):
                print_json(result)
        else:
            from ..data.tables import write_table

            columns = [*NEW_COLUMNS, *["unsure"] * (unsure_below is not None)]
            count = write_table(output, table_results(classifier, rows, unsure_below), columns)
            click.echo(f"Wrote {count:,} rows to {output}.", err=True)


@artree.command()
@click.argument("texts", nargs=-1)
@click.option("--data", metavar="DATA", help="Explain each row of this, in place of TEXTS.")
@click.option("--against", metavar="LABEL", help="Show why it is not this label.  [default: the runner-up]")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Draw into an .svg (one text) or .html file.")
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
    as_json: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Show how each word bears on each text's label. A pair model takes TEXTS two at a time."""
    from ..classification.pictures.tree_view import TreeView

    reading.check_one_input(texts, source)
    classifier = _classifier(model, device)
    views: Iterable[TreeView] = (
        TreeView.checked(result, classifier.runtime.labels, against)
        for batch in _inputs(classifier, texts, source, split)
        for result in classifier.explain(batch, subtrees=True)
    )
    with summed_cuts():
        if output is not None:
            from ..classification.pictures.pages import save_trees

            views = save_trees(views, output)
        if as_json:
            for view in views:
                print_json({**view.explanation, **view.contrast()})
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
@options.as_json
@options.model(_STARTER)
@options.device
@options.split
@reading.source("pair")
def evaluate(
    source: "Source",
    output: Path | None,
    mistakes: Path | None,
    faithfulness: bool,
    root_words: int | None,
    as_json: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Score a classifier on DATA."""
    from ..classification import evaluation
    from ..classification.scoring import ScoredSplit
    from ..classification.torch_model import TorchModel

    if output is not None and output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{output} must end in .html.")
    reading.check_output(mistakes, source)
    classifier = _classifier(model, device)
    scored = ScoredSplit.of(classifier, source, split)
    figures = scored.figures()
    if faithfulness:
        figures["faithfulness"] = evaluation.faithfulness(TorchModel.from_pretrained(model, device), scored)
    if root_words:
        figures["root_words"] = evaluation.root_words(classifier, scored, root_words)
    if output is not None:
        evaluation.save_report(classifier, scored, figures, f"{Path(model).name} on {Path(source.name).name}", output)
    if mistakes is not None:
        count = evaluation.save_mistakes(classifier, scored, mistakes)
        click.echo(f"Wrote {count:,} rows to {mistakes}.", err=True)
    print_json(figures) if as_json else print_scores(figures)


@artree.command()
@click.option("-o", "--output", required=True, type=Path, metavar="FOLDER", help="Where to write the files.")
@options.overwrite
@options.model(_STARTER)
@options.device
def export(output: Path, overwrite: bool, model: str, device: str | None) -> None:
    """Write a vote-tree or ar-tree as model.onnx and tokenizer.json, and check it against the model."""
    from ..classification.export.folder import export_model
    from ..classification.torch_model import TorchModel

    export_model(TorchModel.from_pretrained(model, device), output, overwrite)
    click.echo(f"Wrote {output}, whose results agree with the model's.", err=True)


def _classifier(name: str, device: str | None) -> "Classifier":
    from ..classification.classifier import Classifier

    return Classifier.from_pretrained(name, device)


def _inputs(
    classifier: "Classifier", texts: tuple[str, ...], source: "Source | None", split: str | None
) -> Iterable[Sequence[Any]]:
    """The texts to explain, in batches."""
    from ..classification.labelling import row_batches

    if source is not None:
        return (batch for _, batch in row_batches(source.rows(source.choose_split(split)), 256))
    if not classifier.runtime.takes_pairs:
        return [texts]
    if len(texts) % 2:
        raise click.UsageError("This model classifies pairs: give the texts two at a time.")
    return [list(zip(texts[::2], texts[1::2], strict=True))]
