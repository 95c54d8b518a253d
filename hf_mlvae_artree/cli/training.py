"""The two `train` commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..configuration.names import ENCODERS, POLICIES, TASKS
from ..configuration.presets import PRESETS
from ..configuration.variants import SENTENCE_ENCODERS, VARIANTS
from . import options, reading
from .options import POSITIVE, Command, device, with_options
from .printing import print_figures
from .program import Subcommand

if TYPE_CHECKING:
    from ..data.source import Source


def training(family: str) -> Callable[[Command], Command]:
    """The options that both `train` commands have."""
    above_zero = click.FloatRange(min=0, min_open=True)
    options: list[Callable[[Command], Command]] = [
        click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="Where to save the model."),
        click.option("-m", "--model", metavar="DIR", help="Fine-tune this model: a folder, Hub id or starter's name."),
        click.option("--preset", type=click.Choice(PRESETS[family]), help="A named group of settings."),
        click.option("--epochs", type=above_zero, help="[default: by the size of the data]"),
        click.option("--max-steps", type=POSITIVE, help="Train for this many steps, in place of epochs."),
        click.option("--max-minutes", type=above_zero, help="Fit the run, and its schedules, into this time."),
        click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="[default: 0]"),
        click.option(
            "--set",
            multiple=True,
            metavar="NAME=VALUE",
            help="A field of the config or of TrainingArguments. May be repeated.",
        ),
        click.option("--streaming", is_flag=True, help="Read the data as it is used, not into memory."),
        click.option("--resume", is_flag=True, help="Go on with the unfinished run in the output folder."),
        click.option("--overwrite", is_flag=True, help="Replace the model in the output folder."),
        click.option("--compact", is_flag=True, help="Store the weights in float16. They still load as float32."),
        click.option("--push-to-hub", metavar="REPO", help="Upload the model when it is done."),
        click.option("--private", is_flag=True, help="Make that repository private."),
        device,
    ]
    return lambda command: with_options(command, options)


@click.command("train", cls=Subcommand)
@click.argument("data")
@click.option(
    "--encoder",
    type=click.Choice(ENCODERS),
    help="[default: vote-tree; ar-tree for pairs, or with a setting that only it has]",
)
@click.option("--policy", type=click.Choice(POLICIES), help="How ar-tree learns its tree.  [default: evidence]")
@click.option("--task", type=click.Choice(TASKS), help="[default: by the labels]")
@click.option("--embeddings", metavar="FILE|MODEL", help="Start from GloVe or word2vec text, or a Hub model's table.")
@click.option("--freeze-embeddings", is_flag=True, default=None, help="Do not train the embeddings.")
@click.option("--backbone", metavar="MODEL", help="Put this Hub encoder in the BiLSTM's place.")
@click.option("--freeze-backbone", is_flag=True, default=None, help="Do not train it.")
@click.option("--teacher", metavar="MODEL", help="Learn from this Hub classifier. DATA then needs no labels.")
@click.option("--balanced", is_flag=True, help="Weight each class by how rare it is.")
@training("artree")
@reading.source("pair")
def train_artree(source: "Source", output: Path, **chosen: object) -> None:
    """Train a classifier on DATA."""
    from .. import api

    print_figures(api.train("artree", source, output, chosen))


@click.command("train", cls=Subcommand)
@click.argument("data")
@click.option("--variant", type=click.Choice(VARIANTS), help="[default: ml-vae-d]")
@click.option("--sentence-encoder", type=click.Choice(SENTENCE_ENCODERS), help="[default: cnn]")
@click.option("--encoder-model", metavar="MODEL", help="Build on this Hub encoder.")
@click.option("--decoder-model", metavar="MODEL", help="Build on this causal language model.")
@click.option("--lora", type=options.POSITIVE, metavar="RANK", help="Train adapters in place of those two.")
@click.option("--by-label", is_flag=True, help="Learn to write texts of each label, for `generate --label`.")
@training("mlvae")
@reading.source("condition")
def train_mlvae(source: "Source", output: Path, **chosen: object) -> None:
    """Train a model on DATA, and keep its best checkpoint. With labels, save a direction toward each."""
    from .. import api

    print_figures(api.train("mlvae", source, output, chosen))
