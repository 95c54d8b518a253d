"""Show the package's progress and warnings on standard error."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from .redaction import redacted


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


@contextmanager
def shown_messages() -> Iterator[None]:
    """Unless the caller has set up the package's logger. Of several processes, the first alone shows progress."""
    logger = logging.getLogger("hf_mlvae_artree")
    if logger.handlers or logger.level:
        yield
        return
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting())
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
