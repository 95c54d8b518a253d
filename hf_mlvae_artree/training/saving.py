"""Put a model in a folder so that the old one stays until the new one is whole, and a mix of the two never opens."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from filelock import FileLock

from ..saved.model_files import ENCODER_TOKENIZER, RECORD, SAVED_FILES, STYLE_JUDGE

STAGING, SAVE_LOCK = ".unfinished-save", ".save.lock"

_SUBFOLDERS = (ENCODER_TOKENIZER, STYLE_JUDGE)
# The files through which peft or transformers would open a model. With none of them, a folder does not open.
_ENTRY_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "adapter_config.json",  # last, since it would be opened in place of the others
)
# All that an earlier model may have left, whoever saved it.
_MODEL_FILES = (
    *SAVED_FILES,
    *_ENTRY_FILES,
    RECORD,
    "pytorch_model-*-of-*.bin",
    "adapter_model.safetensors",
    "adapter_model.bin",
    "training_args.bin",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
)
# safetensors, tokenizers and torch each report a failed write with a type of their own.
_FAILED_WRITE = re.compile(r"os error \d+|I/O error|PytorchStreamWriter failed|unexpected pos|iostream error")


def is_model_file(name: str) -> bool:
    """Whether a file with this path inside a folder or repository belongs to the model there, and not to the user."""
    return any(fnmatchcase(name, pattern) for pattern in _MODEL_FILES)


def replace_model(folder: Path, write: Callable[[Path], None]) -> list[str]:
    """Have `write` save a model aside, and swap it for the one in `folder`. Returns the names of the new files.

    A second save to the same folder waits for the first, be it in another thread or in another process.
    """
    written = folder / STAGING / "writing"
    with naming_failed_writes(f"The model could not be saved in {folder}"), locked(folder / SAVE_LOCK):
        _swap(folder)
        try:
            written.mkdir(parents=True)
            write(written)
            names = _files(written)
            for name in names:
                with (written / name).open("rb+") as file:
                    os.fsync(file.fileno())
                # A replaced file keeps its permissions. safetensors would make a new one unreadable to others.
                like = folder / name if (folder / name).exists() else written
                (written / name).chmod(like.stat().st_mode & 0o666)
            written.replace(written.with_name("whole"))
        finally:
            _swap(folder)
    return names


def complete_swap(folder: Path) -> None:
    """Finish a save that a kill stopped halfway, or drop it if its model was not whole."""
    with locked(folder / SAVE_LOCK):
        _swap(folder)


@contextmanager
def locked(path: Path, waits: bool = True) -> Iterator[None]:
    """Hold a lock file, and leave none behind. The system frees the lock of a process that is killed.

    filelock tries again if the file that it has just locked was removed meanwhile.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path).acquire(blocking=waits):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes the file as it releases the lock
                path.unlink()


def _swap(folder: Path) -> None:
    """The old weights go first and the new ones come last, so the folder opens only while its files are one model's."""
    whole, moving = folder / STAGING / "whole", folder / STAGING / "moving"
    if whole.exists():
        subfolders = [folder / name for name in _SUBFOLDERS]
        present = (path for inside in (folder, *subfolders) for path in inside.glob("*") if not path.is_dir())
        old = filter(is_model_file, (path.relative_to(folder).as_posix() for path in present))
        for name in sorted(old, key=_opening_order, reverse=True):
            (folder / name).unlink()
        for subfolder in subfolders:
            with suppress(OSError):
                subfolder.rmdir()
        whole.replace(moving)
    for name in sorted(_files(moving), key=_opening_order):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (moving / name).replace(folder / name)
    shutil.rmtree(folder / STAGING, ignore_errors=True)


@contextmanager
def naming_failed_writes(message: str) -> Iterator[None]:
    """Turn a full disk, as any library reports it, into one `OSError` that begins with `message`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise OSError(f"{message}: {error.strerror}.") from error
        if _FAILED_WRITE.search(str(error)):
            raise OSError(f"{message}: the disk is full, or cannot be written to.") from error
        raise


def compact(folder: Path) -> None:
    """Halve a saved model's weights, and drop its tokenizer's indentation. The config still says float32."""
    from safetensors.numpy import load, save_file

    weights, tokenizer = folder / "model.safetensors", folder / "tokenizer.json"
    halved = {
        name: values.astype("float16") if values.dtype.kind == "f" else values
        for name, values in load(weights.read_bytes()).items()
    }
    save_file(halved, weights, {"format": "pt"})
    saved = json.loads(tokenizer.read_bytes())
    tokenizer.write_bytes(json.dumps(saved, ensure_ascii=False, separators=(",", ":")).encode())


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _opening_order(name: str) -> int:
    return _ENTRY_FILES.index(name) if name in _ENTRY_FILES else -1
