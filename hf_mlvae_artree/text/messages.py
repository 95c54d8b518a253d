"""Show the package's progress and warnings on standard error."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .display import printable
from .redaction import redacted


def safe_message(message: str) -> str:
    """The message without tokens, and without the control characters that a name in it could steer a terminal with."""
    return "\n".join(map(printable, redacted(message).expandtabs().split("\n")))


class _SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return safe_message(super().format(record))


@contextmanager
def shown_messages() -> Iterator[None]:
    """Unless the caller has set up the package's logger. Of several processes, the first alone shows progress."""
    logger = logging.getLogger("hf_mlvae_artree")
    if logger.handlers or logger.level:
        yield
        return
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter())
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


@contextmanager
def only_errors(name: str = "hf_mlvae_artree") -> Iterator[None]:
    """Hide a logger's progress and warnings."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def without_progress_bars(library: Any) -> Iterator[None]:
    """Hide the bars of `datasets` or `transformers.logging`, which they show even for a moment's work."""
    was_shown = library.is_progress_bar_enabled()
    library.disable_progress_bar()
    try:
        yield
    finally:
        if was_shown:
            library.enable_progress_bar()
