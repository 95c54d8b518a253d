"""The `mlvae` command."""

from typing import TYPE_CHECKING

import click

from . import options
from .program import Program, print_figures

if TYPE_CHECKING:
    from ..data.source import Source
    from ..training.request import Request

VARIANTS = ["ml-vae-d", "ml-vae-s", "flat-vae", "ml-lm", "flat-lm", "aae", "arae"]


@click.group(cls=Program)
def mlvae() -> None:
    """Map paragraphs to latent vectors and back.

    DATA is a file (JSONL, CSV, TSV, Parquet or text), a folder of splits, or a Hub dataset.
    """


@mlvae.command()
@click.argument("data")
@click.option("--variant", type=click.Choice(VARIANTS), help="[default: ml-vae-d]")
@options.request(["paper"])
@options.source("condition")
def train(source: "Source", request: "Request", variant: str | None) -> None:
    """Train a model on DATA, and keep its best checkpoint."""
    from ..training.mlvae import train_mlvae

    request.settings.update(options.given(vae_type=variant))
    print_figures(train_mlvae(source, request))
