"""The `mlvae` command."""

from typing import TYPE_CHECKING

import click

from . import options
from .program import Program
from .printing import print_figures, print_lines

if TYPE_CHECKING:
    from ..data.source import Source
    from ..inference.latent_space import LatentSpace
    from ..training.request import Request

VARIANTS = ["ml-vae-d", "ml-vae-s", "flat-vae", "ml-lm", "flat-lm", "aae", "arae"]

temperature = click.option(
    "--temperature", type=click.FloatRange(min=0), default=0.7, show_default=True, help="0 takes the likeliest words."
)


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


@mlvae.command()
@click.option("-n", "count", type=options.POSITIVE, default=1, show_default=True, help="How many paragraphs.")
@click.option("--prompt", help="How each paragraph starts.")
@click.option("--condition", help="For a conditional model: what to write about, such as a title.")
@click.option("--sentences", type=options.POSITIVE, help="[default: each paragraph ends by itself]")
@temperature
@options.seed
@options.model("abstracts")
def generate(
    count: int,
    prompt: str | None,
    condition: str | None,
    sentences: int | None,
    temperature: float,
    seed: int | None,
    model: str,
) -> None:
    """Write new paragraphs, one a line."""
    space = _space(model, temperature=temperature)
    if prompt is None:
        paragraphs = space.sample(count, condition, sentences, seed)
    elif sentences is None:
        from ..inference.prompting import continue_prompt

        paragraphs = continue_prompt(space, prompt, count, condition, seed)
    else:
        raise click.UsageError("--sentences cannot be used with --prompt.")
    print_lines(paragraphs)


@mlvae.command()
@click.argument("text_a")
@click.argument("text_b")
@click.option("--steps", type=click.IntRange(min=2), default=5, show_default=True, help="With both ends.")
@click.option("--sentences", type=options.POSITIVE, help="[default: each paragraph ends by itself]")
@temperature
@options.seed
@options.model("abstracts")
def interpolate(
    text_a: str, text_b: str, steps: int, sentences: int | None, temperature: float, seed: int | None, model: str
) -> None:
    """Write the paragraphs on the way from one text's code to another's."""
    print_lines(_space(model, temperature=temperature).interpolate(text_a, text_b, steps, sentences, seed or 0))


@mlvae.command()
@click.argument("data")
@click.option("--samples", type=options.POSITIVE, default=10, show_default=True, help="Codes drawn for each text.")
@options.as_json
@options.seed
@options.model("abstracts")
@options.split
@options.source("condition")
def evaluate(source: "Source", samples: int, as_json: bool, seed: int | None, model: str, split: str | None) -> None:
    """Score a model on DATA: how well it predicts the texts, and how much its codes say."""
    from ..inference.mlvae_evaluation import evaluate_generator

    print_figures(evaluate_generator(_space(model), source, split, samples, seed or 0), as_json)


def _space(name: str, **sampling: float) -> "LatentSpace":
    from ..inference.latent_space import LatentSpace

    return LatentSpace.from_pretrained(name, None, **sampling)
