"""Open a file, be it plain, gzipped, alone in a zip, or piped in, without letting it fill the memory."""

import atexit
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from gzip import GzipFile
from lzma import LZMAError
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from ..text.display import printable
from .rows import DEFAULT_ENCODING, listed

MAX_LINE = 25_000_000  # characters: the longest text fits even as JSON's escapes for emoji
MAX_EMPTY_ROWS = 2**20  # all the rows of an Excel sheet
_MOST_PACKING = 50  # real tables shrink to a fifth or a tenth, and files made to fill the memory to a thousandth


class DataFile(NamedTuple):
    """Bytes on disk, and their name in messages."""

    path: Path
    name: str

    @classmethod
    def at(cls, path: Path) -> "DataFile":
        """The file under its own name."""
        return cls(path, printable(str(path)))

    @property
    def ending(self) -> str:
        """The ending of the file's name, or of the file inside if it is packed."""
        if self.path.suffix.lower() != ".zip":
            return plain_ending(self.path)
        with self.binary() as inside:
            return Path(inside.name).suffix.lower()

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the unpacked bytes."""
        packing = {".gz": "gzip", ".zip": "zip"}.get(self.path.suffix.lower())
        with self.path.open("rb") as packed:
            try:
                stream: Any = GzipFile(fileobj=packed) if packing == "gzip" else packed
                yield self._unzipped(packed) if packing == "zip" else stream
            except (OSError, EOFError, BadZipFile, zlib.error, LZMAError) as error:
                if not packing:
                    raise
                raise ValueError(f"{self.name} is not a whole {packing} file: {error}") from None

    @contextmanager
    def text(self, encoding: str = DEFAULT_ENCODING) -> Iterator[IO[str]]:
        """Open the unpacked text, with its line endings as they are."""
        try:
            with self.binary() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
                yield text
        except UnicodeError as error:
            name = encoding.removesuffix("-sig")
            raise ValueError(f"{self.name} is not {name} text ({error}): name its encoding with --encoding.") from None

    def lines(self, encoding: str) -> Iterator[str]:
        """Every line, with its ending."""
        with self.text(encoding) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise ValueError(f"{self.name}, line {number} is past the limit of {MAX_LINE:,} characters a line.")
                yield line

    def start(self, encoding: str) -> list[str]:
        """The first lines that are not blank, to tell the format from. The last may be incomplete."""
        with self.text(encoding) as text:
            return [line for line in io.StringIO(text.read(2**17), None) if not line.isspace()][:200]

    def whole(self, encoding: str | None = None) -> Any:
        """All of the unpacked text, or without an encoding all of the bytes."""
        with self.text(encoding) if encoding else self.binary() as stream:
            content = stream.read(self._most_unpacked + 1)
        self.check_unpacked(len(content))
        return content

    def check_unpacked(self, size: int) -> None:
        """Refuse to hold in memory what is far larger than the file."""
        if size > self._most_unpacked:
            raise ValueError(f"{self.name} unpacks past the limit of {self._most_unpacked:,} bytes for its size.")

    def check_empty_rows(self, count: int) -> None:
        """Refuse a file that goes on and on without data."""
        if count > MAX_EMPTY_ROWS:
            raise ValueError(f"{self.name} is past the limit of {MAX_EMPTY_ROWS:,} empty rows in a run.")

    @property
    def _most_unpacked(self) -> int:
        is_packed = self.path.suffix.lower() in (".gz", ".zip", ".xlsx", ".parquet")
        size = self.path.stat().st_size
        return MAX_LINE + (_MOST_PACKING * size if is_packed else size)

    def _unzipped(self, stream: IO[bytes]) -> IO[bytes]:
        archive = ZipFile(stream)
        names = [item.filename for item in archive.infolist() if not item.is_dir()]
        names = [name for name in names if not any(map(is_hidden, Path(name).parts))]
        names = [name for name in names if Path(name).stem.lower() not in ("readme", "license", "licence")] or names
        if len(names) != 1:
            raise ValueError(f"{self.name} must hold one file, and holds {listed(names, 5)}: unpack it first.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a rare kind of compression
            raise ValueError(f"{self.name} cannot be unpacked: {error}") from None


def open_text(path: Path) -> AbstractContextManager[IO[str]]:
    """Open a text file, which may be gzipped or alone in a zip."""
    return DataFile.at(path).text()


def plain_ending(path: Path) -> str:
    """The ending of a file's name, in lower case and without ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that systems and spreadsheets leave beside the user's."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


@cache
def kept_copy(pipe: IO[bytes], name: str) -> DataFile:
    """A pipe can be read only once, so its bytes are kept on disk until the program ends."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    start = pipe.read(4)
    ending = ".gz" if start.startswith(b"\x1f\x8b") else {b"PAR1": ".parquet", b"PK\x03\x04": ".zip"}.get(start, "")
    path = Path(folder, f"piped{ending}")
    with path.open("wb") as copy:
        copy.write(start)
        shutil.copyfileobj(pipe, copy)
    if ending == ".zip" and b"xl/workbook.xml" in path.read_bytes():
        path = path.rename(path.with_suffix(".xlsx"))
    return DataFile(path, name)
