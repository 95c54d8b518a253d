"""The output folder: what may be written there, which checkpoint is whole, and the final save."""

import json
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load, save_file
from transformers import PreTrainedConfig

from .request import Request

logger = logging.getLogger(__name__)

MODEL_FILES = ["README.md", "*config.json", "model.safetensors", "*tokenizer.json", "load_from_package.py"]


def checkpoints(output: Path) -> Path:
    """Where a run keeps its checkpoints until it ends."""
    return output / "checkpoints"


def check_output(request: Request) -> None:
    """Refuse to write over anything unasked."""
    output = request.output
    if output.exists() and not output.is_dir():
        raise ValueError(f"{output} is a file, not a folder.")
    if request.overwrite or not output.exists() or not any(output.iterdir()):
        return
    if not checkpoints(output).is_dir():
        raise ValueError(f"{output} is not empty and holds no unfinished run: choose another, or pass --overwrite.")
    if not request.resume:
        raise ValueError(f"{output} holds an unfinished run: pass --resume to go on, or --overwrite to start again.")


def last_checkpoint(request: Request) -> Path | None:
    """The checkpoint to resume from. Trainer writes its state last, so one with a readable state is whole."""
    steps = {}
    for path in checkpoints(request.output).glob("checkpoint-*/trainer_state.json") if request.resume else ():
        try:
            steps[json.loads(path.read_text())["global_step"]] = path.parent
        except json.JSONDecodeError:
            logger.warning(f"{path.parent} was cut short, and is passed over.")
    return steps[max(steps)] if steps else None


def remove_checkpoints(output: Path) -> None:
    """Remove what Trainer wrote, and nothing else."""
    for path in checkpoints(output).glob("checkpoint-*"):
        shutil.rmtree(path)
    if checkpoints(output).is_dir() and not any(checkpoints(output).iterdir()):
        checkpoints(output).rmdir()


def save_config(config: PreTrainedConfig, folder: Path) -> None:
    """Replace a saved model's config.json in one step."""
    partial = folder / ".config.json.partial"
    config.to_json_file(partial)
    partial.replace(folder / "config.json")


def save(write: Callable[[Path], None], card: Callable[[], str], request: Request) -> None:
    """Write everything aside and then move it into place, so that no file is ever half written."""
    staging = checkpoints(request.output) / "checkpoint-final"
    write(staging)
    if request.compact:  # the config still says float32, so that is what loads
        weights = staging / "model.safetensors"
        halved = {
            name: values.half() if values.is_floating_point() else values
            for name, values in load(weights.read_bytes()).items()
        }
        save_file(halved, weights, {"format": "pt"})
        path = staging / "tokenizer.json"
        saved = json.loads(path.read_bytes())
        path.write_bytes(json.dumps(saved, ensure_ascii=False, separators=(",", ":")).encode())
    (staging / "README.md").write_bytes(card().encode())
    mode = (staging / "README.md").stat().st_mode  # safetensors makes its file unreadable to others
    for path in [path for path in staging.rglob("*") if path.is_file()]:
        target = request.output / path.relative_to(staging)
        target.parent.mkdir(exist_ok=True)
        path.chmod(mode)
        path.replace(target)
    shutil.rmtree(staging)
