"""The one way to write a file: it appears whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..text.display import printable


def check_output_path(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a file that cannot be written or that would be replaced unasked."""
    if path.is_dir():
        raise ValueError(printable(f"{path} is a folder, not a file."))
    if not path.parent.is_dir():
        raise FileNotFoundError(printable(f"There is no folder {path.parent} to write {path.name} in."))
    if path.exists() and not overwrite:
        raise ValueError(printable(f"{path} exists: choose another name, or pass --overwrite."))


@contextmanager
def replacing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Give a temporary path with the same ending to write to, which takes the place of `path` if no error is raised.

    A file that is replaced keeps its permissions, and a link keeps pointing at it. Without `overwrite`, a file that
    has appeared in the meantime stays: the new one then gets another name, which a `ValueError` gives.
    """
    target = path.resolve()
    unfinished = target.with_name(f".unfinished-{secrets.token_hex(4)}{path.suffix}")
    try:
        unfinished.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield unfinished
        with unfinished.open("rb+") as file:
            os.fsync(file.fileno())
        if not overwrite:
            _claim(target, unfinished)
        elif target.exists():
            shutil.copymode(target, unfinished)
        unfinished.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(unfinished)):
            raise
        raise type(error)(printable(f"{path} could not be written: {error.strerror}.")) from error
    finally:
        unfinished.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes, overwrite: bool = True) -> None:
    """Write bytes, or text as UTF-8, through `replacing`."""
    with replacing(path, overwrite) as unfinished:
        unfinished.write_bytes(content.encode() if isinstance(content, str) else content)


def _claim(target: Path, unfinished: Path) -> None:
    """Make the file, in the one step that fails if it exists."""
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        aside = target.with_stem(f"{target.stem}-{secrets.token_hex(4)}")
        unfinished.replace(aside)
        raise ValueError(
            printable(f"{target} appeared in the meantime, and stays. The result is in {aside}.")
        ) from None
