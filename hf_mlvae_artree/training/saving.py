"""The final save of a run."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load, save_file
from transformers import PreTrainedConfig

from .folder import Folder


def save(folder: Folder, write: Callable[[Path], None], card: str, compact: bool) -> dict[str, Path]:
    """Write everything aside and then move it into place, so that no file is ever half written.

    Returns the files, by their names on the Hub.
    """
    staging, card_name = folder.staging, folder.card_name()
    shutil.rmtree(staging, ignore_errors=True)
    write(staging)
    if compact:
        _compact(staging)
    (staging / card_name).write_bytes(card.encode())
    mode = (staging / card_name).stat().st_mode  # safetensors makes its file unreadable to others
    names = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
    for name in names:
        (folder.path / name).parent.mkdir(exist_ok=True)
        (staging / name).chmod(mode)
        (staging / name).replace(folder.path / name)
    shutil.rmtree(staging)
    return {"README.md" if name == card_name else name: folder.path / name for name in names}


def _compact(folder: Path) -> None:
    """The config still says float32, so that is what loads."""
    weights, tokenizer = folder / "model.safetensors", folder / "tokenizer.json"
    halved = {
        name: values.half() if values.is_floating_point() else values
        for name, values in load(weights.read_bytes()).items()
    }
    save_file(halved, weights, {"format": "pt"})
    saved = json.loads(tokenizer.read_bytes())
    tokenizer.write_bytes(json.dumps(saved, ensure_ascii=False, separators=(",", ":")).encode())


def save_config(config: PreTrainedConfig, folder: Path) -> None:
    """Replace a saved model's config.json in one step."""
    partial = folder / ".config.json.partial"
    config.to_json_file(partial)
    partial.replace(folder / "config.json")
