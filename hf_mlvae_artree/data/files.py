"""Open a file, be it plain, gzipped, alone in a zip, or piped in."""

import atexit
import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from lzma import LZMAError
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from .rows import DEFAULT_ENCODING, listed


class File(NamedTuple):
    """Bytes on disk, and their name in messages."""

    path: Path
    name: str

    @classmethod
    def at(cls, path: Path) -> "File":
        """The file under its own name."""
        return cls(path, str(path))

    @property
    def ending(self) -> str:
        """That of the file inside, if this one is packed."""
        if self.path.suffix.lower() != ".zip":
            return plain_ending(self.path)
        with self.binary() as inside:
            return Path(inside.name).suffix.lower()

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        packing = self.path.suffix.lower()
        with ExitStack() as stack:
            stream: Any = stack.enter_context(open(self.path, "rb"))
            try:
                if packing == ".gz":
                    stream = stack.enter_context(gzip.open(stream))
                elif packing == ".zip":
                    stream = stack.enter_context(self._only_file(stack.enter_context(ZipFile(stream))))
                yield stream
            except (OSError, EOFError, BadZipFile, zlib.error, LZMAError) as error:
                if packing not in (".gz", ".zip"):
                    raise
                kind = "gzip" if packing == ".gz" else "zip"
                raise ValueError(f"{self.name} is not a whole {kind} file: {error}") from None

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        """The unpacked text."""
        try:
            with self.binary() as stream, io.TextIOWrapper(stream, encoding) as text:
                yield text
        except UnicodeError as error:
            name = encoding.removesuffix("-sig")
            raise ValueError(f"{self.name} is not {name} text ({error}): name its encoding with --encoding.") from None
        except LookupError as error:
            if isinstance(error, KeyError | IndexError):
                raise
            raise ValueError(f"{encoding!r} is not an encoding of text.") from None

    def first_lines(self, encoding: str, count: int) -> list[str]:
        """Those that are not blank."""
        with self.text(encoding) as text:
            return list(islice(filter(str.strip, text), count))

    def _only_file(self, archive: ZipFile) -> IO[bytes]:
        names = [item.filename for item in archive.infolist() if not item.is_dir()]
        names = [name for name in names if not any(map(is_hidden, Path(name).parts))]
        names = [name for name in names if Path(name).stem.lower() not in ("readme", "license", "licence")] or names
        if len(names) != 1:
            raise ValueError(f"{self.name} must hold one file, and holds {listed(names, 5)}: unpack it first.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a rare kind of compression
            raise ValueError(f"{self.name} cannot be unpacked: {error}") from None


@contextmanager
def open_text(path: Path, encoding: str = DEFAULT_ENCODING) -> Iterator[IO[str]]:
    """Open a text file, which may be gzipped or alone in a zip."""
    with File.at(path).text(encoding) as text:
        yield text


def plain_ending(path: Path) -> str:
    """In lower case, and without ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that systems and spreadsheets leave beside the user's."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


@cache
def kept_copy(pipe: IO[Any], name: str) -> File:
    """A pipe can be read only once, so its bytes are kept on disk until the program ends."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, "piped")
    with path.open("wb") as copy:
        if isinstance(pipe, io.StringIO):
            copy.write(pipe.read().encode())
        else:
            shutil.copyfileobj(getattr(pipe, "buffer", pipe), copy)
    with path.open("rb") as copy:
        start = copy.read(4)
    if start.startswith(b"\x1f\x8b"):
        path = path.rename(path.with_suffix(".gz"))
    elif start == b"PAR1":
        path = path.rename(path.with_suffix(".parquet"))
    elif start == b"PK\x03\x04":
        path = path.rename(path.with_suffix(".xlsx" if b"xl/workbook.xml" in path.read_bytes() else ".zip"))
    return File(path, name)
