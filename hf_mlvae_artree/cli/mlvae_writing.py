"""The `mlvae` commands that write texts."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..text.display import printable
from . import options, reading
from .decoding import decoding_options, finite
from .printing import print_json, print_lines
from .program import Subcommand

if TYPE_CHECKING:
    from ..data.source import Source
    from ..generation.latent_space import LatentSpace

logger = logging.getLogger(__name__)

ATTRIBUTE_HELP = "A label of the training data, or a direction that `mlvae attribute` saved."

writer_option = click.option(
    "--writer", metavar="MODEL", help="A language model that supplies the grammar, such as HuggingFaceTB/SmolLM2-135M."
)


def strength_option(help_text: str) -> Any:
    return click.option("--strength", default=1.0, show_default=True, callback=finite, help=help_text)


@click.command(cls=Subcommand)
@click.option("-n", "count", type=options.POSITIVE, default=1, show_default=True, help="How many paragraphs in all.")
@click.option("--prompt", help="How each paragraph starts.")
@click.option("--condition", help="For a conditional model: what to write about, such as a title.")
@click.option(
    "--label",
    "labels",
    metavar="NAME",
    multiple=True,
    help="For a model trained with --by-label. May be repeated.  [default: each label in turn]",
)
@click.option("--attribute", metavar="NAME", help="Move each code along this saved direction.")
@strength_option("How far to move along it.")
@click.option("--novel-against", "data", metavar="DATA", help="Leave out copies of these texts, and write others.")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write a .csv, .tsv, .xlsx or .jsonl file.")
@options.overwrite
@writer_option
@decoding_options
@options.as_json
@options.seed
@options.model("abstracts")
@options.device
@reading.source()
def generate(
    count: int,
    prompt: str | None,
    condition: str | None,
    labels: tuple[str, ...],
    attribute: str | None,
    strength: float,
    source: "Source | None",
    output: Path | None,
    overwrite: bool,
    writer: str | None,
    decoding: dict[str, Any],
    as_json: bool,
    seed: int | None,
    model: str,
    device: str | None,
) -> None:
    """Write new paragraphs, one a line, or as rows of labelled data."""
    from ..data.tables import write_table
    from ..generation.drawing import known_label
    from ..generation.new_rows import new_rows

    if prompt is not None and (attribute is not None or labels):
        raise click.UsageError(f"{'--label' if labels else '--attribute'} cannot be used with --prompt.")
    if attribute is None and strength != 1:
        raise click.UsageError("--strength says how far to move along --attribute: give that too.")
    reading.check_output(output, source, overwrite)
    is_live = writer is not None and not (output or as_json or source)
    space = open_space(model, device, writer=writer, on_text=_print_piece if is_live else None, **decoding)
    every_label = space.model.config.label_codes if prompt is None and condition is None else ()
    names = [known_label(space.model.config, label) for label in labels or every_label]

    def write(wanted: list[Any], seed: int | None) -> Iterable[str]:
        label = wanted if names else None
        return space.stream(len(wanted), condition, None, seed, attribute, label, strength, prompt)

    def real_texts() -> Iterable[str]:
        return (row.texts["text"] for split in source.splits for row in source.rows(split)) if source else ()

    rows = new_rows(write, count, names, seed, real_texts if source else None)
    if output is not None:
        columns = ["text", "label"] if names else ["text"]
        written = write_table(output, (({}, row) for row in rows), columns, overwrite)
        logger.info(f"Wrote {written:,} rows to {output}.")
    else:
        written = 0
        for row in rows:
            written += 1
            if not is_live:
                if as_json:
                    print_json(row)
                else:
                    print_lines([row["text"]])
                sys.stdout.flush()
    if written < count:
        raise ValueError(
            f"{count - written:,} of the {count:,} texts are missing, as every try gave a copy of a real text. "
            "Raise --temperature, or train on more texts or for fewer epochs."
        )


@click.command(cls=Subcommand)
@click.argument("text_a")
@click.argument("text_b")
@click.option("--steps", type=click.IntRange(min=2), default=5, show_default=True, help="With both ends.")
@writer_option
@decoding_options
@options.seed
@options.model("abstracts")
@options.device
def interpolate(
    text_a: str,
    text_b: str,
    steps: int,
    writer: str | None,
    decoding: dict[str, Any],
    seed: int | None,
    model: str,
    device: str | None,
) -> None:
    """Write the paragraphs on the way from one text's code to another's."""
    space = open_space(model, device, writer=writer, on_text=_print_piece, **decoding)
    texts = space.interpolate(text_a, text_b, steps, seed=seed or 0)
    if writer is None:
        print_lines(texts)


@click.command(cls=Subcommand)
@click.argument("texts", nargs=-1, required=True)
@click.option("--attribute", metavar="NAME", required=True, help=ATTRIBUTE_HELP)
@strength_option("How far to move. Below 0 is the other way.")
@writer_option
@decoding_options
@options.seed
@options.model("abstracts")
@options.device
def transfer(
    texts: tuple[str, ...],
    attribute: str,
    strength: float,
    writer: str | None,
    decoding: dict[str, Any],
    seed: int | None,
    model: str,
    device: str | None,
) -> None:
    """Write each text anew, with its code moved along a direction. To keep its words, use `restyle`."""
    space = open_space(model, device, writer=writer, on_text=_print_piece, **decoding)
    moved = space.transfer(texts, attribute, strength, seed=seed or 0)
    if writer is None:
        print_lines(moved)


def _print_piece(piece: str) -> None:
    print(printable(piece.removesuffix("\n")), end="\n" if piece.endswith("\n") else "", flush=True)


def open_space(name: str, device: str | None, **settings: Any) -> "LatentSpace":
    """Open a model. This imports torch, so commands call it only once their arguments are checked."""
    from ..generation.latent_space import LatentSpace

    return LatentSpace.from_pretrained(name, device, **settings)


COMMANDS = (generate, interpolate, transfer)
