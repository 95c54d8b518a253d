"""The `mlvae` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..catalogue.names import SENTENCE_ENCODERS, VARIANTS
from . import options, reading
from .printing import print_figures, print_json, print_lines, print_table
from .program import Program

if TYPE_CHECKING:
    from ..data.source import Source
    from ..training.request import Request
    from ..writing.latent_space import LatentSpace


sentences = click.option("--sentences", type=options.POSITIVE, help="[default: each paragraph ends by itself]")
temperature = click.option(
    "--temperature", type=click.FloatRange(min=0), default=0.7, show_default=True, help="0 takes the likeliest words."
)


@click.group(cls=Program)
def mlvae() -> None:
    """Map paragraphs to latent vectors and back.

    DATA is a file (JSONL, CSV, TSV, Excel, Parquet or text), a folder of splits, or a Hub dataset.
    """


@mlvae.command()
@click.argument("data")
@click.option("--variant", type=click.Choice(VARIANTS), help="[default: ml-vae-d]")
@click.option("--sentence-encoder", type=click.Choice(SENTENCE_ENCODERS), help="[default: cnn]")
@click.option("--encoder-model", metavar="MODEL", help="Build on this Hub encoder.")
@click.option("--decoder-model", metavar="MODEL", help="Build on this causal language model.")
@click.option("--lora", type=options.POSITIVE, metavar="RANK", help="Train adapters in place of those two.")
@options.request("mlvae")
@reading.source("condition")
def train(
    source: "Source",
    request: "Request",
    variant: str | None,
    sentence_encoder: str | None,
    encoder_model: str | None,
    decoder_model: str | None,
    lora: int | None,
) -> None:
    """Train a model on DATA, and keep its best checkpoint."""
    from ..training.mlvae.recipe import train_mlvae
    from ..training.mlvae.start import Parts

    request.settings.update(options.given(vae_type=variant, sentence_encoder=sentence_encoder, lora_rank=lora))
    print_figures(train_mlvae(source, request, Parts(encoder_model, decoder_model)))


@mlvae.command()
@click.option("-n", "count", type=options.POSITIVE, default=1, show_default=True, help="How many paragraphs.")
@click.option("--prompt", help="How each paragraph starts.")
@click.option("--condition", help="For a conditional model: what to write about, such as a title.")
@click.option("--attribute", metavar="NAME", help="Move each code along this saved direction.")
@sentences
@temperature
@options.seed
@options.model("abstracts")
def generate(
    count: int,
    prompt: str | None,
    condition: str | None,
    attribute: str | None,
    sentences: int | None,
    temperature: float,
    seed: int | None,
    model: str,
) -> None:
    """Write new paragraphs, one a line."""
    space = _space(model, temperature=temperature)
    if prompt is None:
        paragraphs = space.sample(count, condition, sentences, seed, attribute)
    elif sentences is None and attribute is None:
        from ..writing.prompting import continue_prompt

        paragraphs = continue_prompt(space, prompt, count, condition, seed)
    else:
        raise click.UsageError("--sentences and --attribute cannot be used with --prompt.")
    print_lines(paragraphs)


@mlvae.command()
@click.argument("text_a")
@click.argument("text_b")
@click.option("--steps", type=click.IntRange(min=2), default=5, show_default=True, help="With both ends.")
@sentences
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
@click.option("--from", "away_from", metavar="LABEL", help="Where the direction starts.  [default: all other labels]")
@click.option("--to", "toward", metavar="LABEL", required=True, help="Where it leads.")
@click.option("--name", required=True, help="To save it under.")
@click.option("-m", "--model", metavar="DIR", required=True, help="The model's folder, where it is saved.")
@click.option("--split", default="train", show_default=True)
@reading.source()
def attribute(source: "Source", away_from: str | None, toward: str, name: str, model: str, split: str) -> None:
    """Find the direction between two labels' mean codes, and save it with the model."""
    from ..training.folder import save_config
    from ..writing.corpus_codes import label_direction

    if not Path(model).is_dir():
        raise ValueError(f"{model} is not a folder. Copy the model into one with LatentSpace.save_pretrained.")
    space = _space(model)
    direction = label_direction(space, source.rows(source.choose_split(split)), toward, away_from)
    space.model.config.attributes[name] = [round(value, 6) for value in direction.tolist()]
    save_config(space.model.config, Path(model))


@mlvae.command()
@click.argument("texts", nargs=-1, required=True)
@click.option("--attribute", metavar="NAME", required=True, help="A direction that `mlvae attribute` saved.")
@click.option("--strength", default=1.0, show_default=True, help="How far to move. Below 0 is the other way.")
@sentences
@temperature
@options.seed
@options.model("abstracts")
def transfer(
    texts: tuple[str, ...],
    attribute: str,
    strength: float,
    sentences: int | None,
    temperature: float,
    seed: int | None,
    model: str,
) -> None:
    """Write each text anew, with its code moved along a direction."""
    print_lines(_space(model, temperature=temperature).transfer(texts, attribute, strength, sentences, seed or 0))


@mlvae.command()
@click.argument("texts", nargs=-1, required=True)
@options.as_json
@options.model("abstracts")
def explain(texts: tuple[str, ...], as_json: bool, model: str) -> None:
    """Draw the trees of a model trained with --sentence-encoder ar-tree."""
    from rich.console import Console

    from ..plots.tree_text import tree_text

    for result in _space(model).explain(texts):
        if as_json:
            print_json(result)
        else:
            Console(soft_wrap=True).print(tree_text(result, ()), end="\n\n")


@mlvae.command()
@click.argument("data")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="An .npy or .jsonl file.")
@options.model("abstracts")
@options.split
@reading.source()
def embed(source: "Source", output: Path, model: str, split: str | None) -> None:
    """Write the code of each row of DATA, in order."""
    from ..writing.corpus_codes import save_codes

    if output.exists() and source.is_local and source.reads(output):
        raise ValueError(f"{output} is part of the data: write to another file.")
    count = save_codes(_space(model), source.rows(source.choose_split(split)), output)
    click.echo(f"Wrote {count:,} codes to {output}.", err=True)


@mlvae.command()
@click.argument("data")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="A .png, .svg, .pdf or .html file.")
@click.option("--max-texts", type=click.IntRange(min=3), default=3000, show_default=True)
@options.seed
@options.model("abstracts")
@options.split
@reading.source()
def plot(source: "Source", output: Path, max_texts: int, seed: int | None, model: str, split: str | None) -> None:
    """Draw a t-SNE map of the codes, coloured by label. The page shows each text on hover."""
    from ..plots.latent_map import check_map_path, save_map
    from ..writing.corpus_codes import sample_rows

    check_map_path(output)
    texts, labels = sample_rows(source.rows(source.choose_split(split)), max_texts, seed or 0)
    save_map(_space(model).encode(texts).numpy(), texts, labels, output, seed or 0)


@mlvae.command()
@click.argument("data")
@click.option("--samples", type=options.POSITIVE, default=10, show_default=True, help="Codes drawn for each text.")
@click.option(
    "-n",
    "count",
    type=click.IntRange(min=0),
    help="Paragraphs to write for BLEU and variety.  [default: one for each text, up to 1,000]",
)
@click.option("--nearest", is_flag=True, help="Find each one's nearest text in the train split, and count copies.")
@temperature
@options.as_json
@options.seed
@options.model("abstracts")
@options.split
@reading.source("condition")
def evaluate(
    source: "Source",
    samples: int,
    count: int | None,
    nearest: bool,
    temperature: float,
    as_json: bool,
    seed: int | None,
    model: str,
    split: str | None,
) -> None:
    """Score a model on DATA: how well it predicts the texts, how much its codes say, and what it writes."""
    from ..data.corpus import to_dataset
    from ..evaluation.mlvae import likelihood_figures, sample_figures

    space, columns = _space(model, temperature=temperature), to_dataset(source, source.choose_split(split), None)[:]
    training = (row.texts["text"] for row in source.rows(source.choose_split("train"))) if nearest else None
    figures = likelihood_figures(space, columns, samples, seed or 0)
    if count != 0:
        figures |= sample_figures(space, columns, count or min(max(figures["texts"], 2), 1000), seed or 0, training)
    matches = [] if as_json else figures.pop("nearest", [])
    print_figures(figures, as_json)
    rows = [
        [match["overlap"], " ".join(match["sample"].split())[:60], " ".join((match["nearest"] or "").split())[:60]]
        for match in matches
    ]
    print_table(["overlap", "sample", "nearest training text"], sorted(rows, reverse=True))


def _space(name: str, **sampling: float) -> "LatentSpace":
    from ..writing.latent_space import LatentSpace

    return LatentSpace.from_pretrained(name, None, **sampling)
