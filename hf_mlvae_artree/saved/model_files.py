"""Find a saved model's folder, and say which of its files is damaged. None of this imports torch."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import safe_open
from tokenizers import Tokenizer

from ..starters import STARTERS, starter

ENCODER_TOKENIZER = "encoder_tokenizer"  # the subfolder for a pretrained encoder's
STYLE_JUDGE = "style_judge"  # the subfolder for a labelled ml-VAE's classifier
NOVELTY = "novelty.safetensors"  # of a vote-tree: the counts and quantiles that say how familiar a text is
SCORE_COUNTS = "score_counts.safetensors"  # of an ml-VAE: what `score` has counted in its training texts
RECORD = "training_run.json"
CARD_NAMES = ("README.md", "MODEL_CARD.md")  # the second, if the first is the user's
HUB_OPTIONS = ("revision", "token", "cache_dir", "force_download", "local_files_only", "subfolder")
MODEL_FILES = ("config.json", "generation_config.json", "model.safetensors")
TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json")
# All that `save_pretrained` writes for a model and its tokenizers. Large weights come in shards.
SAVED_FILES = (
    *MODEL_FILES,
    *TOKENIZER_FILES,
    NOVELTY,
    SCORE_COUNTS,
    "load_from_package.py",
    "model-[0-9]*-of-[0-9]*.safetensors",
    "model.safetensors.index.json",
    f"{ENCODER_TOKENIZER}/*",
    f"{STYLE_JUDGE}/*",
)


def model_folder(name: str | os.PathLike[str], subfolder: str | None = None, **hub: Any) -> Path:
    """The local folder of a model that is given as a folder, a starter's name or a Hub id.

    From the Hub, only the model's own files are downloaded, and all of them or else an `OSError` is raised. `hub` may
    hold the other `HUB_OPTIONS`, which are as in transformers.
    """
    unknown = hub.keys() - HUB_OPTIONS
    if unknown:
        raise TypeError(f"There is no option {min(unknown)!r}. The options are {', '.join(HUB_OPTIONS)}.")
    root = name = os.fspath(name)
    if not Path(name).exists() and name in STARTERS:
        root = starter(name)
    elif not Path(name).exists() and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        root = _download(name, [Path(subfolder or "", file).as_posix() for file in SAVED_FILES], hub)
    folder = Path(root, subfolder or "")
    if not (name and (folder / "config.json").is_file()):
        raise FileNotFoundError(
            f"There is no model in {Path(name, subfolder or '')}: it must be a folder with a config.json, a Hub id "
            f"such as user/name, or one of the starters {', '.join(STARTERS)}."
        )
    return folder


@contextmanager
def naming_damage(folder: str | Path, files: Sequence[str]) -> Iterator[None]:
    """Turn a failure to load from a folder into a `ValueError` about the file that caused it, if one did."""
    # transformers passes over a broken generation config in silence, and these files are small.
    _check(Path(folder), [file for file in files if file.endswith("config.json")])
    try:
        yield
    except Exception:
        _check(Path(folder), files)
        raise


def _download(repo: str, patterns: list[str], hub: dict[str, Any]) -> str:
    from huggingface_hub import snapshot_download  # not at the top, since a local vote-tree starts without it

    try:
        return snapshot_download(repo, allow_patterns=patterns, **hub)
    except Exception as error:  # the HTTP library's errors have no base in common with the Hub's
        raise OSError(f"{repo} is not a folder here, and could not be downloaded from the Hub: {error}") from error


def _check(folder: Path, files: Sequence[str]) -> None:
    for path in (folder / file for file in files):
        if path.is_file():
            fault = _fault(path)
            if fault:
                raise ValueError(f"{path} is damaged: {fault}. Copy or download the model again.") from None
        elif path.name in TOKENIZER_FILES:
            raise ValueError(f"{path} is missing: save the tokenizer with the model.") from None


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
