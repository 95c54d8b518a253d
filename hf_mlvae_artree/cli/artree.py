"""The `artree` command."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..catalogue.names import ENCODERS, POLICIES, TASKS
from ..text.cuts import summed_cuts
from . import options, reading
from .printing import print_figures, print_json, print_table
from .program import Program

if TYPE_CHECKING:
    from ..classifying.torch_model import Classifier
    from ..data.source import Source
    from ..training.request import Request


@click.group(cls=Program)
def artree() -> None:
    """Classify texts, and see which words mattered.

    DATA is a file (JSONL, CSV, TSV, Excel, Parquet or text), a folder of splits, or a Hub dataset.
    """


@artree.command()
@click.argument("data")
@click.option("--encoder", type=click.Choice(ENCODERS), help="[default: ar-tree]")
@click.option("--policy", type=click.Choice(POLICIES), help="How the tree is learned.  [default: evidence]")
@click.option("--task", type=click.Choice(TASKS), help="[default: by the labels]")
@click.option("--embeddings", metavar="FILE|MODEL", help="Start from GloVe or word2vec text, or a Hub model's table.")
@click.option("--freeze-embeddings", is_flag=True, default=None, help="Do not train the embeddings.")
@click.option("--backbone", metavar="MODEL", help="Put this Hub encoder in the BiLSTM's place.")
@click.option("--freeze-backbone", is_flag=True, default=None, help="Do not train it.")
@click.option("--teacher", metavar="MODEL", help="Learn from this Hub classifier. DATA then needs no labels.")
@click.option("--balanced", is_flag=True, help="Weight each class by how rare it is.")
@options.request("artree")
@reading.source("pair")
def train(
    source: "Source",
    request: "Request",
    encoder: str | None,
    policy: str | None,
    task: str | None,
    embeddings: str | None,
    freeze_embeddings: bool | None,
    backbone: str | None,
    freeze_backbone: bool | None,
    teacher: str | None,
    balanced: bool,
) -> None:
    """Train a classifier on DATA, and keep its best checkpoint."""
    from ..training.artree.recipe import Pretrained, train_artree

    request.settings.update(
        options.given(
            encoder_type=encoder,
            tree_policy=policy,
            freeze_embeddings=freeze_embeddings,
            freeze_backbone=freeze_backbone,
            class_weights="balanced" if balanced else None,
        )
    )
    print_figures(train_artree(source, request, task, Pretrained(embeddings, backbone, teacher)))


@artree.command()
@click.argument("data")
@options.model("sentiment")
@options.split
@reading.source("pair")
def predict(source: "Source", model: str, split: str | None) -> None:
    """Print a line of JSON for each row of DATA, in order."""
    with summed_cuts():
        for result in _classifier(model).predict(source.rows(source.choose_split(split))):
            print_json(result)


@artree.command()
@click.argument("texts", nargs=-1)
@click.option("--data", metavar="DATA", help="Explain each row of this, in place of TEXTS.")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Draw into an .svg (one text) or .html file.")
@options.as_json
@options.model("sentiment")
@options.split
@reading.source("pair")
def explain(
    texts: tuple[str, ...], source: "Source | None", output: Path | None, as_json: bool, model: str, split: str | None
) -> None:
    """Draw each text's tree, with what each subtree predicts alone. A pair model takes TEXTS two at a time."""
    from rich.console import Console

    from ..classifying.pipeline import explain_all
    from ..plots.tree_svg import save_trees
    from ..plots.tree_text import tree_text

    if bool(texts) == (source is not None):
        raise click.UsageError("Give either TEXTS or --data.")
    classifier = _classifier(model)
    inputs: Any = texts
    if source is not None:
        inputs = (row.texts for row in source.rows(source.choose_split(split)))
    elif classifier.model.config.sentence_pairs:
        if len(texts) % 2:
            raise click.UsageError("This model classifies pairs: give the texts two at a time.")
        inputs = [{"text": first, "text_pair": second} for first, second in zip(texts[::2], texts[1::2], strict=True)]
    results: Iterable[dict[str, Any]] = explain_all(classifier, inputs, subtrees=True)
    if output is not None:
        results = save_trees(results, classifier.labels.names, output)
    console = Console(soft_wrap=True)
    for result in results:
        if as_json:
            print_json(result)
        elif output is None:
            console.print(tree_text(result, classifier.labels.names), end="\n\n")


@artree.command()
@click.argument("data")
@click.option("--faithfulness", is_flag=True, help="Test the trees' word rankings beside four other methods.")
@click.option("--root-words", type=options.POSITIVE, metavar="N", help="List the N commonest roots for each class.")
@options.as_json
@options.model("sentiment")
@options.split
@reading.source("pair")
def evaluate(
    source: "Source", faithfulness: bool, root_words: int | None, as_json: bool, model: str, split: str | None
) -> None:
    """Score a classifier on DATA."""
    from ..evaluation.artree import evaluate_classifier

    figures = evaluate_classifier(_classifier(model), source, split, faithfulness, root_words or 0)
    if as_json:
        print_json(figures)
        return
    labels, confusion = figures.pop("labels", []), figures.pop("confusion_matrix", [])
    methods, roots = figures.pop("faithfulness", {}), figures.pop("root_words", {})
    print_figures(figures)
    print_table(["true \\ predicted", *labels], [[label, *row] for label, row in zip(labels, confusion, strict=True)])
    print_table(["ranking", *methods.get("tree", ())], [[name, *row.values()] for name, row in methods.items()])
    print_table(["predicted", "commonest roots"], [[name, " ".join(words)] for name, words in roots.items()])


def _classifier(name: str) -> "Classifier":
    from ..classifying.torch_model import Classifier
    from ..modeling.artree.models import ARTreeForSequenceClassification
    from ..running.loading import load

    return Classifier(*load(ARTreeForSequenceClassification, name))
