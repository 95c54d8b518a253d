"""Say which file of a saved model is damaged. The libraries' own errors name neither the file nor the cause."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import safe_open
from tokenizers import Tokenizer

MODEL_FILES = ("config.json", "generation_config.json", "model.safetensors")
TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json")


@contextmanager
def naming_damage(name: str, files: Sequence[str], hub: Mapping[str, Any]) -> Iterator[None]:
    """Turn a failure to load a folder or Hub id into a `ValueError` about the file that caused it, if one did."""
    # transformers passes over a broken generation config in silence, and these files are small.
    _check(name, [file for file in files if file.endswith("config.json")], hub, only_local=True)
    try:
        yield
    except Exception:
        _check(name, files, hub, only_local=False)
        raise


def _check(name: str, files: Sequence[str], hub: Mapping[str, Any], only_local: bool) -> None:
    is_local = Path(name).is_dir()
    for file in files if is_local or not only_local else ():
        found = Path(name, file) if is_local else _cached(name, file, hub)
        if isinstance(found, str | Path) and Path(found).is_file():
            if fault := _fault(Path(found)):
                raise ValueError(f"{found} is damaged: {fault}. Copy or download the model again.") from None
        elif is_local and file.endswith("tokenizer.json"):
            raise ValueError(f"{found} is missing: save the tokenizer with the model.") from None


def _cached(name: str, file: str, hub: Mapping[str, Any]) -> object:
    from huggingface_hub import try_to_load_from_cache  # not at the top, since a vote-tree starts without it

    return try_to_load_from_cache(name, file, hub.get("cache_dir"), hub.get("revision"))


def _fault(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(32)
    if not start:
        return "it is empty"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, and `git lfs pull` fetches the file itself"
    if path.suffix == ".safetensors":
        try:
            with safe_open(path, "np"):
                return None
        except Exception as error:
            return f"it is cut off, or is not a safetensors file ({error})"
    try:
        if not isinstance(json.loads(path.read_text(encoding="utf-8")), dict):
            return "it holds no JSON object"
    except ValueError as error:
        return f"it is cut off, or is not JSON ({error})"
    try:
        if path.name == "tokenizer.json":
            Tokenizer.from_file(str(path))
    except Exception as error:
        return f"it does not describe a tokenizer ({error})"
    return None
