"""Find the splits in a folder: files named for them, or a folder of text files for each class."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..text.display import printable
from .files import DataFile, is_hidden, plain_ending
from .formats.choice import READERS, split_of
from .rows import SPLIT_WORDS, ReadOptions, Records, SplitReader, listed

Documents = list[tuple[Path, str | None]]  # files that are one text each, and their classes

_WORD = "|".join(word for words in SPLIT_WORDS.values() for word in words)
_SHARD = re.compile(rf"({_WORD})[-_. ]?((part|shard)[-_]?)?\d+(-of-\d+(-[0-9a-f]+)?)?")


class DataFolder:
    """The files that hold each split. Paths are relative to the folder."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, printable(str(path)), options
        files = sorted(self._walk())
        self.documents = _documents(files)
        taken = {file for documents in self.documents.values() for file, _ in documents}
        others = [file for file in files if file not in taken]
        readable = [file for file in others if plain_ending(file) in READERS and _splits_named(file)]
        if self.documents:
            readable = [file for file in readable if not self.documents.keys() & _splits_named(file)]
            self._leave_out([file for file in others if file not in readable], "they are no class's text files")
        elif not readable:
            readable = [file for file in others if file.suffix.lower() == ".zip" and _splits_named(file)]
        self.tables = {split: self._chosen(split, named) for split, named in self._by_split(readable).items()}
        if not self.tables and not self.documents:
            raise ValueError(
                f"{self.name} has no data files named train, validation or test, and no folder of text files for each "
                "class. To read one file, name it."
            )

    @property
    def splits(self) -> dict[str, SplitReader]:
        """A reader for each split."""
        return {
            split: split_of([DataFile.at(self.path / file) for file in files], self.options)
            for split, files in self.tables.items()
        } | {
            split: SplitReader(partial(self._read, documents), is_typed=lambda: False)
            for split, documents in self.documents.items()
        }

    def files(self) -> Iterator[Path]:
        """The paths of all files that are read."""
        yield from (self.path / file for files in self.tables.values() for file in files)
        yield from (self.path / file for documents in self.documents.values() for file, _ in documents)

    def _walk(self) -> Iterator[Path]:
        def refuse(error: OSError) -> None:
            if Path(error.filename).name != "lost+found":
                raise error

        for parent, folders, names in os.walk(self.path, onerror=refuse):
            folders[:] = [name for name in folders if not is_hidden(name)]
            yield from (Path(parent, name).relative_to(self.path) for name in names if not is_hidden(name))

    def _by_split(self, files: list[Path]) -> dict[str, list[Path]]:
        splits: dict[str, list[Path]] = {}
        exact = {_splits_named(file)[0] for file in files if len(_splits_named(file)) == 1 and _is_exact(file)}
        for file in files:
            named = _splits_named(file)
            if len(named) == 1:
                splits.setdefault(named[0], []).append(file)
            elif exact.intersection(named):
                self._leave_out([file], "their names fit several splits")
            else:
                raise ValueError(f"{self.name}: {str(file)!r} could be the {' or the '.join(named)} split: rename it.")
        return splits

    def _chosen(self, split: str, files: list[Path]) -> list[Path]:
        """A file with the split's exact name wins. Failing that, shards and the split's own folder do."""
        exact = [file for file in files if _is_exact(file) and not _splits_named(file.parent)]
        depth = min((len(file.parts) for file in exact), default=0)
        nearest = [file for file in exact if len(file.parts) == depth]
        chosen = nearest or [file for file in files if _SHARD.fullmatch(_stem(file)) or _splits_named(file.parent)]
        if not chosen and len({re.sub(r"\d+", "0", _stem(file)) for file in files}) > 1:
            raise ValueError(f"{self.name} has {listed(map(str, files))}: rename the one to read as {split}.")
        chosen = chosen or files
        names, kept = list(map(str, chosen)), set(chosen)
        if len(set(map(plain_ending, chosen))) > 1 or len({(file.parent, _stem(file)) for file in kept}) < len(kept):
            raise ValueError(f"{self.name} has its {split} split in several formats: {listed(names)}.")
        self._leave_out([file for file in files if file not in kept], f"the {split} split is {listed(names, 3)}")
        return chosen

    def _leave_out(self, files: list[Path], reason: str) -> None:
        if files:
            self.options.warn(f"{self.path}: these files are left out, as {reason}: {listed(map(str, files), 5)}.")

    def _read(self, documents: Documents) -> Records:
        for file, label in documents:
            text = DataFile.at(self.path / file).whole(self.options.encoding)
            row = {"file": file.as_posix(), "text": text.replace("\r\n", "\n").strip()}
            yield f"{self.name}, {printable(str(file))}", row if label is None else row | {"label": label}


def _documents(files: list[Path]) -> dict[str, Documents]:
    """The files laid out as split/class/file, or as class/file."""
    texts = [file for file in files if len(file.parts) > 1 and re.fullmatch(r"\.txt|\.\d+|", plain_ending(file))]
    tabled = {split for file in files if _is_table(file) for split in _splits_named(file)}
    classed: dict[str, Documents] = {}
    loose: dict[str, Documents] = {}
    for file in texts:
        for depth, part in enumerate(file.parts[:-1], 1):
            named = _splits_named(Path(part))
            if len(named) == 1:
                if named[0] not in tabled:
                    label = file.parts[depth] if depth < len(file.parts) - 1 else None
                    (loose if label is None else classed).setdefault(named[0], []).append((file, label))
                break
    if classed:
        return classed | {split: documents for split, documents in loose.items() if split not in classed}
    named_for_splits = [file for file in texts if _splits_named(file)]
    if tabled or "train" in loose or len(named_for_splits) >= len(texts) / 2:
        return {}
    return {"train": [(file, file.parts[0]) for file in texts]}


def _is_table(file: Path) -> bool:
    """Whether the file holds many rows: a text file does so outside the subfolders, or under a split's exact name."""
    ending, depth = plain_ending(file), len(file.parts)
    return ending in READERS and (ending != ".txt" or depth == 1 or (depth == 2 and _is_exact(file)))


def _splits_named(path: Path) -> list[str]:
    words = set(re.split(r"[^a-z]+", str(path).lower()))
    return [split for split, spellings in SPLIT_WORDS.items() if words.intersection(spellings)]


def _stem(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz").removesuffix(".zip")).stem


def _is_exact(file: Path) -> bool:
    return re.fullmatch(_WORD, _stem(file)) is not None
