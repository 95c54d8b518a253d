"""The `mlvae` command."""

from collections.abc import Iterator
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options, reading
from .decoding import decoding_options
from .mlvae_editing import restyle, score
from .mlvae_writing import COMMANDS, open_space
from .printing import print_figures, print_json, print_table
from .program import Program
from .training import train_mlvae

if TYPE_CHECKING:
    from ..data.source import Source


@click.group(cls=Program, commands=[train_mlvae, *COMMANDS, restyle, score])
def mlvae() -> None:
    """Map paragraphs to latent vectors and back.

    DATA is a file (JSONL, CSV, TSV, Excel, Parquet or text), a folder of splits, or a Hub dataset.
    """


@mlvae.command()
@click.argument("data")
@click.option("--from", "away_from", metavar="LABEL", help="Where the direction starts.  [default: all other labels]")
@click.option("--to", "toward", metavar="LABEL", required=True, help="Where it leads.")
@click.option("--name", required=True, help="To save it under.")
@click.option("-m", "--model", metavar="DIR", required=True, help="The model's folder, where it is saved.")
@click.option("--split", default="train", show_default=True)
@options.device
@reading.source()
def attribute(
    source: "Source", away_from: str | None, toward: str, name: str, model: str, split: str, device: str | None
) -> None:
    """Find the direction between two labels' mean codes, and save it with the model."""
    from ..generation.corpus_codes import label_direction
    from ..training.saving import save_config

    if not Path(model).is_dir():
        raise ValueError(f"{model} is not a folder. Copy the model into one with LatentSpace.save_pretrained.")
    space = open_space(model, device)
    direction = label_direction(space, source.rows(source.choose_split(split)), toward, away_from)
    was_saved = name in space.model.config.attributes
    space.model.config.attributes[name] = [round(value, 6) for value in direction.tolist()]
    save_config(space.model.config, Path(model))
    click.echo(f"{'Replaced' if was_saved else 'Saved'} the direction {name!r} in {model}.", err=True)


@mlvae.command()
@click.argument("texts", nargs=-1, required=True)
@options.as_json
@options.model("abstracts")
@options.device
def explain(texts: tuple[str, ...], as_json: bool, model: str, device: str | None) -> None:
    """Draw the trees of a model trained with --sentence-encoder ar-tree."""
    from ..classification.pictures.tree_view import TreeView
    from .results import print_trees

    for result in open_space(model, device).explain(texts):
        if as_json:
            print_json(result)
        else:
            print_trees([TreeView(result)])


@mlvae.command()
@click.argument("data")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="An .npy or .jsonl file.")
@options.model("abstracts")
@options.device
@options.split
@reading.source()
def embed(source: "Source", output: Path, model: str, device: str | None, split: str | None) -> None:
    """Write the code of each row of DATA, in order."""
    from ..generation.corpus_codes import save_codes

    reading.check_not_read(output, source)
    count = save_codes(open_space(model, device), source.rows(source.choose_split(split)), output)
    click.echo(f"Wrote {count:,} codes to {output}.", err=True)


@mlvae.command()
@click.argument("data")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="A .png, .svg, .pdf or .html file.")
@click.option("--max-texts", type=click.IntRange(min=3), default=3000, show_default=True)
@options.seed
@options.model("abstracts")
@options.device
@options.split
@reading.source()
def plot(
    source: "Source", output: Path, max_texts: int, seed: int | None, model: str, device: str | None, split: str | None
) -> None:
    """Draw a t-SNE map of the codes, coloured by label. The page shows each text on hover."""
    from ..generation.corpus_codes import sample_rows
    from ..generation.latent_map import check_map_path, save_map

    check_map_path(output)
    texts, labels = sample_rows(source.rows(source.choose_split(split)), max_texts, seed or 0)
    save_map(open_space(model, device).encode(texts).numpy(), texts, labels, output, seed or 0)


def _data_after_nearest(command: options.Command) -> options.Command:
    """In `--nearest FILE` with no other file, `--nearest` is a bare flag and the file is DATA."""

    @wraps(command)
    def with_data(data: str | None, nearest: str | None, **values: Any) -> Any:
        if data is None and not nearest:
            raise click.UsageError("Missing argument 'DATA'.")
        return (
            command(data=nearest, nearest="", **values)
            if data is None
            else command(data=data, nearest=nearest, **values)
        )

    return with_data


@mlvae.command()
@click.argument("data", required=False, metavar="DATA")
@click.option("--samples", type=options.POSITIVE, default=10, show_default=True, help="Codes drawn for each text.")
@click.option(
    "-n",
    "count",
    type=click.IntRange(min=0),
    help="Paragraphs to write for BLEU and variety.  [default: one for each text, up to 1,000]",
)
@click.option(
    "--nearest",
    is_flag=False,
    flag_value="",
    metavar="[TRAINING_DATA]",
    help="Find each one's nearest text in the training data, and count copies.  [default: DATA's train split]",
)
@decoding_options
@options.as_json
@options.seed
@options.model("abstracts")
@options.device
@options.split
@_data_after_nearest
@reading.source("condition")
def evaluate(
    source: "Source",
    samples: int,
    count: int | None,
    nearest: str | None,
    decoding: dict[str, Any],
    as_json: bool,
    seed: int | None,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Score a model on DATA: how well it predicts the texts, how much its codes say, and what it writes."""
    from ..data.corpus import to_dataset
    from ..generation.evaluation import likelihood_figures, sample_figures

    space, split = open_space(model, device, **decoding), source.choose_split(split)
    columns, training, compared = to_dataset(source, split, None)[:], None, {}
    if nearest is not None:
        training, description = _training_texts(source, split, nearest)
        compared = {"compared_with": description}
    figures = likelihood_figures(space, columns, samples, seed or 0)
    if count != 0:
        count = count or min(max(figures["texts"], 2), 1000)
        figures |= sample_figures(space, columns, count, seed or 0, training) | compared
    matches = [] if as_json else figures.pop("nearest", [])
    print_figures(figures, as_json)
    rows = [
        [match["overlap"], " ".join(match["sample"].split())[:60], " ".join((match["nearest"] or "").split())[:60]]
        for match in matches
    ]
    print_table(["overlap", "sample", "nearest training text"], sorted(rows, reverse=True))


def _training_texts(source: "Source", scored: str, path: str) -> tuple[Iterator[str], str]:
    """The texts to look for copies of, and what they are."""
    known = replace(source, data=path) if path else source
    split = known.choose_split("train")
    description = known.name if len(known.splits) == 1 else f"the train split of {known.name}"
    if not path and scored == split:
        description += ", the texts being scored: if the model was trained on others, give --nearest their path"
    return (row.texts["text"] for row in known.rows(split)), description
