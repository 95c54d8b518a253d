"""The codes of a whole split: written to a file, averaged by label, or sampled for a map."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..data.corpus import is_labelled
from ..data.json_lines import to_json
from ..data.labels import label_key
from ..data.source import Row, label_names, missing_column
from ..modeling.batching import chunks
from ..text.cuts import summed_cuts
from .latent_space import LatentSpace

logger = logging.getLogger(__name__)


def row_codes(space: LatentSpace, rows: Iterable[Row]) -> Iterator[tuple[list[Row], Tensor]]:
    """A few thousand rows at a time, with their codes."""
    for chunk in chunks(rows):
        yield chunk, space.encode([row.texts["text"] for row in chunk])


@summed_cuts()
def save_codes(space: LatentSpace, rows: Iterable[Row], path: Path) -> int:
    """Write a code for each row, in order, and return how many. The file appears only once it is whole."""
    if path.suffix.lower() not in (".npy", ".jsonl"):
        raise ValueError(f"{path} must end in .npy or .jsonl.")
    is_array, count, partial = path.suffix.lower() == ".npy", 0, path.with_name(f".{path.name}.partial")
    header = {"descr": "<f4", "fortran_order": False, "shape": (0, space.model.config.latent_size)}
    try:
        with partial.open("wb") as file:
            if is_array:  # NumPy pads the header, so that the number of rows can be filled in later
                np.lib.format.write_array_header_1_0(file, header)
            for chunk, codes in row_codes(space, rows):
                count += len(chunk)
                lines = (
                    to_json({"embedding": code, "input": row.values}).encode() + b"\n"
                    for row, code in zip(chunk, codes.tolist(), strict=True)
                )
                file.writelines([codes.numpy().astype("<f4").tobytes()] if is_array else lines)
            if is_array:
                file.seek(0)
                np.lib.format.write_array_header_1_0(file, header | {"shape": (count, space.model.config.latent_size)})
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return count


@summed_cuts()
def label_direction(space: LatentSpace, rows: Iterable[Row], toward: str, away_from: str | None) -> Tensor:
    """From the mean code of one label, or of all others, to that of another."""
    seen: Counter[str] = Counter()

    def side(row: Row) -> int | None:
        if not row.has_label_column:
            raise ValueError(missing_column(row.where, "label", "label", row.values))
        if not (is_labelled(row) and row.texts["text"].strip()):
            return None
        keys = [label_key(name) for name in label_names(row)]
        if label_key(toward.strip()) in keys:
            return 1
        return 0 if away_from is None or label_key(away_from.strip()) in keys else None

    def wanted() -> Iterator[Row]:
        for row in rows:
            seen.update(label_names(row))
            if side(row) is not None:
                yield row

    sums, counts = torch.zeros(2, space.model.config.latent_size), torch.zeros(2, dtype=torch.long)
    for chunk, codes in row_codes(space, wanted()):
        sides = torch.tensor(list(map(side, chunk)))
        sums.index_add_(0, sides, codes)
        counts += sides.bincount(minlength=2)
    if not counts.all():
        missing = toward if not counts[1] else away_from
        known = ", ".join(repr(name) for name, _ in seen.most_common(20))
        raise ValueError(f"No text has {f'the label {missing!r}' if missing else 'another label'}. There are {known}.")
    logger.info(f"The direction leads from {counts[0]:,} texts to {counts[1]:,}.")
    return sums[1] / counts[1] - sums[0] / counts[0]


def sample_rows(rows: Iterable[Row], most: int, seed: int) -> tuple[list[str], list[str]]:
    """The texts and labels of up to `most` rows, chosen evenly. Labels that differ in case alone are spelled alike."""
    chance, chosen, total = random.Random(seed), [], 0
    for total, row in enumerate(rows, 1):
        if total <= most:
            chosen.append(row)
        elif (place := chance.randrange(total)) < most:
            chosen[place] = row
    if total > most:
        logger.warning(f"Showing {most:,} of {total:,} texts, chosen at random. --max-texts changes that.")
    spellings: dict[str | float, str] = {}
    labels = [", ".join(spellings.setdefault(label_key(name), name) for name in label_names(row)) for row in chosen]
    return [row.texts["text"] for row in chosen], labels
