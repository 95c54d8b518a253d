"""The `mlvae` command."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..data.atomic import check_output_path, write_file
from . import options, reading
from .decoding import decoding_options
from .mlvae_editing import restyle, score
from .mlvae_writing import COMMANDS, open_space, writer_option
from .printing import print_json, print_metrics, print_table
from .program import Program
from .training import train_mlvae

if TYPE_CHECKING:
    from ..data.source import Source

logger = logging.getLogger(__name__)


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
@click.option("--overwrite", is_flag=True, help="Replace a direction of that name.")
@click.option("--split", default="train", show_default=True)
@options.device
@reading.source()
def attribute(
    source: "Source",
    away_from: str | None,
    toward: str,
    name: str,
    model: str,
    overwrite: bool,
    split: str,
    device: str | None,
) -> None:
    """Find the direction between two labels' mean codes, and save it with the model."""
    from ..generation.corpus_codes import labelled_texts

    if not Path(model).is_dir():
        raise ValueError(f"{model} is not a folder. Copy the model into one with LatentSpace.save_pretrained.")
    space = open_space(model, device)
    was_saved, split = name in space.model.config.attributes, source.choose_split(split)
    if was_saved and not overwrite:
        raise ValueError(f"{model} has a direction {name!r}: choose another --name, or pass --overwrite.")
    ends = labelled_texts(source.rows(split), toward), labelled_texts(source.rows(split), away_from, without=toward)
    space.add_attribute(name, space.attribute(*ends))
    write_file(Path(model, "config.json"), space.model.config.to_json_string())
    logger.info(f"{'Replaced' if was_saved else 'Saved'} the direction {name!r} in {model}.")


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
@options.overwrite
@options.model("abstracts")
@options.device
@options.split
@reading.source()
def embed(source: "Source", output: Path, overwrite: bool, model: str, device: str | None, split: str | None) -> None:
    """Write the code of each row of DATA, in order."""
    from ..generation.corpus_codes import save_codes

    if output.suffix.lower() not in (".npy", ".jsonl"):
        raise ValueError(f"{output} must end in .npy or .jsonl.")
    reading.check_not_read(output, source)
    check_output_path(output, overwrite)
    count = save_codes(open_space(model, device), source.rows(source.choose_split(split)), output, overwrite)
    logger.info(f"Wrote {count:,} codes to {output}.")


@mlvae.command()
@click.argument("data")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="A .png, .svg, .pdf or .html file.")
@options.overwrite
@click.option("--max-texts", type=click.IntRange(min=3), default=3000, show_default=True)
@options.seed
@options.model("abstracts")
@options.device
@options.split
@reading.source()
def plot(
    source: "Source",
    output: Path,
    overwrite: bool,
    max_texts: int,
    seed: int | None,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Draw a t-SNE map of the codes, coloured by label. The page shows each text on hover."""
    from ..generation.corpus_codes import sample_rows
    from ..generation.latent_map import check_map_path, save_map

    check_map_path(output)
    reading.check_not_read(output, source)
    check_output_path(output, overwrite)
    texts, labels = sample_rows(source.rows(source.choose_split(split)), max_texts, seed or 0)
    save_map(open_space(model, device).encode(texts).numpy(), texts, labels, output, seed or 0, overwrite)


@mlvae.command()
@click.argument("data")
@click.option("--samples", type=options.POSITIVE, default=10, show_default=True, help="Codes drawn for each text.")
@click.option(
    "-n",
    "count",
    type=click.IntRange(min=0),
    help="Paragraphs to write for BLEU and variety.  [default: one for each text, up to 1,000]",
)
@click.option(
    "--nearest", metavar="TRAINING_DATA", help="Find each paragraph's nearest text in this data, and count copies."
)
@writer_option
@decoding_options
@options.as_json
@options.seed
@options.model("abstracts")
@options.device
@options.split
@reading.source("condition")
def evaluate(
    source: "Source",
    samples: int,
    count: int | None,
    nearest: str | None,
    writer: str | None,
    decoding: dict[str, Any],
    as_json: bool,
    seed: int | None,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Score a model on DATA: how well it predicts the texts, how much its codes say, and what it writes."""
    from ..data.corpus import to_dataset

    training, compared = None, {}
    if nearest is not None:
        known = replace(source, data=nearest)
        training = (row.texts["text"] for row in known.rows(known.choose_split("train")))
        compared = {"compared_with": known.name if len(known.splits) == 1 else f"the train split of {known.name}"}
    space = open_space(model, device, writer=writer, **decoding)
    columns = to_dataset(source, source.choose_split(split), None)[:]
    metrics = space.evaluate(columns["text"], columns.get("condition"), samples, count, seed or 0, training) | compared
    matches: Any = [] if as_json else metrics.pop("nearest", [])
    print_metrics(metrics, as_json)
    rows = [
        [match["overlap"], " ".join(match["sample"].split())[:60], " ".join((match["nearest"] or "").split())[:60]]
        for match in matches
    ]
    print_table(["overlap", "sample", "nearest training text"], sorted(rows, reverse=True))
