"""The `artree audit` command."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..configuration.names import TASKS
from ..data.atomic import write_file
from ..data.json_lines import to_json
from . import options, reading
from .printing import print_json
from .program import Subcommand

if TYPE_CHECKING:
    from ..data.source import Source

logger = logging.getLogger(__name__)

_NEW_COLUMNS = ["suggested", "score", "words", "conflict"]


@click.command(cls=Subcommand)
@click.argument("data")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the rows to a .csv, .tsv, .xlsx or .jsonl file.")
@click.option("--task", type=click.Choice(TASKS), help="[default: by the labels]")
@click.option("--ignore", multiple=True, metavar="WORDS|/PATTERN/", help="As for `train`. May be repeated.")
@click.option("--backbone", metavar="MODEL", help="As for `train`.")
@click.option("--split", default="train", show_default=True)
@options.overwrite
@options.seed
@options.device
@reading.source(label_names=True)
def audit(source: "Source", output: Path | None, split: str, overwrite: bool, **chosen: Any) -> None:
    """Rank the rows of DATA by how doubtful their labels are, and list the phrases that a model would lean on."""
    from ..classification.options import ARTreeOptions
    from ..data.tables import write_table

    settings = ARTreeOptions(**chosen)
    reading.check_output(output, source, overwrite)
    split = source.choose_split(split)
    source.columns(split)  # which reports a missing column

    from ..classification.audit import audit_labels

    rows, phrases = audit_labels(source, split, settings)
    if output is None:
        for row in rows:
            print_json(row)
    elif output.suffix.lower() == ".jsonl":
        write_file(output, "".join(f"{to_json(row)}\n" for row in rows), overwrite)
    else:
        write_table(output, ((row["input"], row) for row in rows), _NEW_COLUMNS, overwrite)
    unscored, conflicts = sum(row["score"] is None for row in rows), sum(row["conflict"] for row in rows)
    logger.info(f"Ranked {len(rows) - unscored:,} rows, of which {conflicts:,} have a copy with another label.")
    if unscored:
        logger.info(f"{unscored:,} more come last: each lacks a text or a label, or is alone in its class.")
    if phrases:
        lines = (f"  {one.rows:,} rows, {one.share:+.2f} for {one.label!r}: {one.words[:100]!r}" for one in phrases)
        logger.info("\n".join(["Phrases that many rows share and a model leans on, for --ignore:", *lines]))
