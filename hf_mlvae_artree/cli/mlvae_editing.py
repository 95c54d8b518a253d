"""The `mlvae` commands that restyle and score the user's own texts."""

import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from ..text.cuts import summed_cuts
from ..text.display import AGAINST, FOR, printable
from . import options, reading
from .mlvae_writing import ATTRIBUTE_HELP, open_space, strength_option
from .printing import print_json, print_lines
from .program import Subcommand

if TYPE_CHECKING:
    from ..data.source import Source
    from ..generation.restyling.words import Edit

_SCORED_AT_ONCE = 512


@click.command(cls=Subcommand)
@click.argument("data")
@options.model("abstracts")
@options.device
@options.split
@reading.source()
def score(source: "Source", model: str, device: str | None, split: str | None) -> None:
    """Say how unusual each row of DATA is, as lines of JSON in order, with its most surprising sentence."""
    from ..generation.surprise import surprises
    from ..modeling.batching import chunks

    space = open_space(model, device)
    with summed_cuts():
        for rows in chunks(source.rows(source.choose_split(split)), _SCORED_AT_ONCE):
            found = surprises(
                space.model, space.tokenizer, space.encoder_tokenizer, [row.texts["text"] for row in rows]
            )
            for row, surprise in zip(rows, found, strict=True):
                print_json(surprise._asdict() | {"input": row.values})


@click.command(cls=Subcommand)
@click.argument("texts", nargs=-1)
@click.option("--data", metavar="DATA", help="Restyle each row of this, in place of TEXTS.")
@click.option("--attribute", metavar="NAME", required=True, help=ATTRIBUTE_HELP)
@strength_option("Higher changes more words. Below 0 is the other way.")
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
    as_json: bool,
    model: str,
    device: str | None,
    split: str | None,
) -> None:
    """Move each text along an attribute by the smallest change, one a line. A terminal also shows the edits."""
    from ..generation.restyling.words import edited

    reading.check_one_input(texts, source)
    space = open_space(model, device)
    space.edits([], attribute, strength)  # to refuse an unknown attribute before the data is read
    rows = source.rows(source.choose_split(split)) if source else ()
    inputs = ((text, text) for text in texts) if texts else ((row.texts["text"], row.values) for row in rows)
    with summed_cuts():
        for text, given in inputs:
            (edits,) = space.edits(text, attribute, strength)
            if as_json:
                print_json({"text": edited(text, edits), "edits": [edit._asdict() for edit in edits], "input": given})
            else:
                if edits and sys.stdout.isatty():
                    print_edits(text, edits)
                print_lines([edited(text, edits)])
            sys.stdout.flush()


def print_edits(text: str, edits: Iterable["Edit"]) -> None:
    """On one line, as [-old-]{+new+}, which can be read without colours too."""
    from rich.console import Console
    from rich.text import Text

    def shown(part: str) -> str:
        return printable(re.sub(r"\s+", " ", part))

    line, done = Text(), 0
    for edit in edits:
        line.append(shown(text[done : edit.start]), "dim")
        line.append(f"[-{shown(edit.old)}-]" * bool(edit.old), AGAINST)
        line.append(f"{{+{shown(edit.new)}+}}" * bool(edit.new), f"bold {FOR}")
        done = edit.end
    Console(soft_wrap=True).print(line.append(shown(text[done:]), "dim"))
