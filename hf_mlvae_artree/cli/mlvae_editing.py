"""The `mlvae` commands that restyle and score the user's own texts."""

import logging
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from ..text.batches import chunks
from ..text.display import AGAINST, FOR, printable
from ..text.limits import warn_of_truncation
from . import options, reading
from .mlvae_writing import ATTRIBUTE_HELP, open_space, strength_option
from .printing import print_json, print_lines
from .program import Subcommand

if TYPE_CHECKING:
    from ..data.source import Source
    from ..generation.restyling.words import Edit

logger = logging.getLogger(__name__)

_SCORED_AT_ONCE = 512
_RESTYLED_AT_ONCE = 64  # fewer, so that the first results come within seconds


@click.command(cls=Subcommand)
@click.argument("data")
@options.model("abstracts")
@options.device
@options.split
@reading.source()
def score(source: "Source", model: str, device: str | None, split: str | None) -> None:
    """Say how unusual each row of DATA is, and why, as lines of JSON in order."""
    space = open_space(model, device)
    count = unusual = truncated = 0
    for rows in chunks(source.rows(source.choose_split(split)), _SCORED_AT_ONCE):
        for row, result in zip(rows, space.screen([row.texts["text"] for row in rows]), strict=True):
            print_json(_json_row(result._asdict(), row.values))
            count += 1
            unusual += result.unusual
            truncated += result.truncated
    warn_of_truncation(truncated, count, space.tokenizer.model_max_length)
    logger.info(f"{unusual:,} of {count:,} rows are unusual.")


@click.command(cls=Subcommand)
@click.argument("texts", nargs=-1)
@click.option("--data", metavar="DATA", help="Restyle each row of this, in place of TEXTS.")
@click.option("--attribute", metavar="NAME", required=True, help=ATTRIBUTE_HELP)
@strength_option("Higher changes more words. Below 0 is the other way.")
@click.option(
    "--writer",
    metavar="MODEL",
    help="A masked language model that proposes the words, such as distilbert/distilroberta-base.",
)
@options.as_json
@options.model("abstracts")
@options.device
@options.split
@reading.source()
def restyle(
    texts: tuple[str, ...],
    source: "Source | None",
    attribute: str,
    strength: float,
    writer: str | None,
    as_json: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Give each text a style by the smallest change, one a line. A terminal also shows the edits."""
    reading.check_one_input(texts, source)
    space = open_space(model, device, writer=writer)
    space.restyle(
        [], attribute, strength
    )  # to refuse an unknown attribute, or a causal writer, before the data is read
    rows = source.rows(source.choose_split(split)) if source else ()
    inputs = ((text, text) for text in texts) if texts else ((row.texts["text"], row.values) for row in rows)
    count = failed = truncated = 0
    for batch in chunks(inputs, _RESTYLED_AT_ONCE):
        results = space.restylings([text for text, _ in batch], attribute, strength)
        for (text, given), result in zip(batch, results, strict=True):
            if as_json:
                print_json(_json_row(result._asdict() | {"edits": [edit._asdict() for edit in result.edits]}, given))
            else:
                if result.edits and sys.stdout.isatty():
                    print_edits(text, result.edits)
                print_lines([result.text])
            count += 1
            failed += not result.done
            truncated += result.truncated
        sys.stdout.flush()
    warn_of_truncation(truncated, count, space.tokenizer.model_max_length)
    if failed:
        logger.info(f"{failed:,} of {count:,} texts could not be given the style, and are unchanged.")


def _json_row(result: dict[str, Any], given: Any) -> dict[str, Any]:
    """Only a text that was truncated has the key "truncated"."""
    return {key: value for key, value in result.items() if key != "truncated" or value} | {"input": given}


def print_edits(text: str, edits: Iterable["Edit"]) -> None:
    """On one line, as [-old-]{+new+}, which can be read without colours too."""
    from rich.console import Console
    from rich.text import Text

    def shown(part: str) -> str:
        return printable(re.sub(r"\s+", " ", part))

    line, done = Text(), 0
    for edit in edits:
        line.append(shown(text[done : edit.start]), "dim")
        if edit.old:
            line.append(f"[-{shown(edit.old)}-]", AGAINST)
        if edit.new:
            line.append(f"{{+{shown(edit.new)}+}}", f"bold {FOR}")
        done = edit.end
    Console(soft_wrap=True).print(line.append(shown(text[done:]), "dim"))
