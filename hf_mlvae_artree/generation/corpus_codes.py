"""Work on a whole split: write its codes to a file, choose its texts by label, or sample them for a map."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..data.atomic import replacing
from ..data.json_lines import to_json
from ..data.label_cells import label_key
from ..data.rows import Row, missing_column
from ..data.source import is_labelled, label_names
from ..text.batches import chunks
from ..text.limits import warn_of_truncation
from .encoding import Encoder
from .latent_space import LatentSpace

logger = logging.getLogger(__name__)


def save_codes(space: LatentSpace, rows: Iterable[Row], path: Path, overwrite: bool) -> int:
    """Write a code for each row, in order, as a .npy or .jsonl file. Returns how many."""
    is_array, count = path.suffix.lower() == ".npy", 0
    encoder, truncated = Encoder(space.model, space.encoder_tokenizer), 0
    header = {"descr": "<f4", "fortran_order": False, "shape": (0, space.model.config.latent_size)}
    with replacing(path, overwrite) as unfinished, unfinished.open("wb") as file:
        if is_array:  # NumPy pads the header, so that the number of rows can be filled in later
            np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks(rows):
            codes, is_truncated = encoder.codes([row.texts["text"] for row in chunk])
            truncated += sum(is_truncated)
            count += len(chunk)
            lines = (
                to_json({"embedding": code, "input": row.values}).encode() + b"\n"
                for row, code in zip(chunk, codes.tolist(), strict=True)
            )
            file.writelines([codes.numpy().astype("<f4").tobytes()] if is_array else lines)
        if is_array:
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header | {"shape": (count, space.model.config.latent_size)})
    warn_of_truncation(truncated, count, encoder.tokenizer.model_max_length)
    return count


def labelled_texts(rows: Iterable[Row], label: str | None, without: str | None = None) -> Iterator[str]:
    """The texts that have `label`, or any label if that is None, and that lack the label `without`."""
    wanted, unwanted = (name and label_key(name.strip()) for name in (label, without))
    seen, count = Counter[str](), 0
    for row in rows:
        if not row.has_label_column:
            raise ValueError(missing_column(row.where, "label", "label", row.values))
        names = label_names(row)
        seen.update(names)
        keys = list(map(label_key, names))
        if is_labelled(row) and row.texts["text"].strip() and unwanted not in keys and wanted in (None, *keys):
            count += 1
            yield row.texts["text"]
    if not count:
        known = ", ".join(repr(name) for name, _ in seen.most_common(20))
        raise ValueError(f"No text has {f'the label {label!r}' if label else 'another label'}. There are {known}.")


def sample_rows(rows: Iterable[Row], most: int, seed: int) -> tuple[list[str], list[str]]:
    """The texts and labels of up to `most` rows, chosen evenly. Labels that differ in case alone are spelled alike."""
    chance, chosen, total = random.Random(seed), [], 0
    for total, row in enumerate(rows, 1):
        if total <= most:
            chosen.append(row)
            continue
        place = chance.randrange(total)
        if place < most:
            chosen[place] = row
    if total > most:
        logger.info(f"Showing {most:,} of {total:,} texts, chosen at random. --max-texts changes that.")
    spellings: dict[str | float, str] = {}
    labels = [", ".join(spellings.setdefault(label_key(name), name) for name in label_names(row)) for row in chosen]
    return [row.texts["text"] for row in chosen], labels
