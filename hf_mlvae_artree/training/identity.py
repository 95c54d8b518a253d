"""What makes two runs the same run, so that one may resume the other."""

import hashlib
import os
from typing import Any

from ..data.corpus import survey
from ..data.source import Source
from .request import Request, as_flag

# These change where and how visibly a run goes on, not what it learns.
_FREE_OPTIONS = ("resume", "overwrite", "compact", "device")
_FREE_SETTINGS = ("log", "report_to", "run_name", "project", "trackio", "disable_tqdm", "use_cpu", "save_total_limit")


def run_identity(request: Request, source: Source) -> dict[str, Any]:
    """By the names that a message shows. The data counts by its texts and labels, wherever its file lies."""
    options = {"seed": request.seed, "streaming": source.streaming} | request.options
    identity = {as_flag(name): value for name, value in options.items() if name not in _FREE_OPTIONS}
    identity |= {name: value for name, value in request.settings.items() if not name.startswith(_FREE_SETTINGS)}
    identity["the number of processes"] = int(os.environ.get("WORLD_SIZE", 1))
    for split in source.splits.keys() & {"train", "validation"}:
        digest, count = hashlib.sha256(), 0
        for row in survey(source, split):
            digest.update(ascii((row.texts, row.label)).encode())
            count += 1
        identity[f"the {split} data"] = f"{count:,} rows with the checksum {digest.hexdigest()[:12]}"
    return identity
