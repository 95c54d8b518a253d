"""Put a model in a folder so that the old one stays until the new one is whole, and a mix of the two never opens."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STAGING = ".unfinished-save"
RECORD = "training_run.json"

# The files through which transformers or peft would open a model. With none of them, a folder does not open.
_OPENED = r"adapter_config\.json|model\.safetensors(\.index\.json)?|pytorch_model\.bin(\.index\.json)?"
_PARTS = ("encoder_tokenizer", "style_judge")  # a model's subfolders
_MODEL_FILE = re.compile(
    rf"{_OPENED}|(pytorch_)?model-\d+-of-\d+\.(safetensors|bin)|adapter_model\.(safetensors|bin)|training_args\.bin"
    r"|(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens)\.json"
    rf"|chat_template\.jinja|load_from_package\.py|{RECORD}|({'|'.join(_PARTS)})/[^/]+"
)
# safetensors, tokenizers and torch each report a failed write with a type of their own.
_FAILED_WRITE = re.compile(r"os error \d+|I/O error|PytorchStreamWriter failed|unexpected pos|iostream error")


def is_model_file(name: str) -> bool:
    """Whether a file with this path inside a folder or repository belongs to the model there, and not to the user."""
    return bool(_MODEL_FILE.fullmatch(name))


def replace_model(folder: Path, write: Callable[[Path], None]) -> list[str]:
    """Have `write` save a model aside, and swap it for the one in `folder`. Returns the names of the new files."""
    complete_swap(folder)
    written = folder / STAGING / "writing"
    try:
        with naming_failed_writes(f"The model could not be saved in {folder}"):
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
        complete_swap(folder)
    return names


def complete_swap(folder: Path) -> None:
    """Move a whole new model into place, also if a kill stopped that halfway, and drop one that is not whole.

    The old weights go first and the new ones come last, so the folder opens only while all its files are one model's.
    """
    whole, moving = folder / STAGING / "whole", folder / STAGING / "moving"
    if whole.exists():
        parts = [folder / part for part in _PARTS]
        old = [path.relative_to(folder).as_posix() for inside in (folder, *parts) for path in inside.glob("*")]
        for name in sorted(filter(is_model_file, old), key=_opens_model, reverse=True):
            if not (folder / name).is_dir():
                (folder / name).unlink()
        for part in parts:
            with suppress(OSError):
                part.rmdir()
        whole.replace(moving)
    for name in sorted(_files(moving), key=_opens_model):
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
    from safetensors.torch import load, save_file

    weights, tokenizer = folder / "model.safetensors", folder / "tokenizer.json"
    halved = {
        name: values.half() if values.is_floating_point() else values
        for name, values in load(weights.read_bytes()).items()
    }
    save_file(halved, weights, {"format": "pt"})
    saved = json.loads(tokenizer.read_bytes())
    tokenizer.write_bytes(json.dumps(saved, ensure_ascii=False, separators=(",", ":")).encode())


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _opens_model(name: str) -> tuple[bool, bool]:
    """An adapter stands before the weights, so it goes before them and comes after them."""
    return bool(re.fullmatch(_OPENED, name)), name.startswith("adapter")
