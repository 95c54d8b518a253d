"""Open a pretrained sentence encoder, and keep what pretrained models give on disk."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import torch
from huggingface_hub import snapshot_download

from ...data.atomic import replacing
from ...modeling.hub_weights import require_safetensors
from ...training.pretrained_parts import token_limit

logger = logging.getLogger(__name__)

CACHED_TOGETHER = 2048  # texts, which is also how often a long reading reports its progress

_FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]  # no pickle is downloaded, so none is opened
_PROMPT_NAMES = ("classification", "Classification", "query")  # in order, for an encoder that has no default
# E5's folders name no prompt. Their cards ask for this one wherever the vectors serve as features.
_E5, _E5_PROMPT = re.compile(r"(^|[/\\-])e5-(small|base|large)"), "query: "


def open_sentence_encoder(name: str, prompt: str | None, device: torch.device | str) -> tuple[Any, str]:
    """The `SentenceTransformer`, with the pooling and the length that its folder names, and the prompt to use."""
    from sentence_transformers import SentenceTransformer

    require_safetensors(name)
    folder = Path(name if Path(name).exists() else snapshot_download(name, allow_patterns=_FILES))
    for pickled in folder.rglob("pytorch_model.bin"):
        if not any(pickled.parent.glob("*.safetensors")):
            raise ValueError(f"{pickled} is a pickle, which is never opened: save {name} again as safetensors.")
    settings = {"use_safetensors": True, "dtype": torch.float32}
    encoder: Any = SentenceTransformer(str(folder), device=str(device), model_kwargs=settings).eval()
    encoder.max_seq_length = min(encoder.max_seq_length, token_limit(encoder.tokenizer, encoder.transformers_model))
    if prompt is None:
        own = (encoder.prompts.get(key) for key in (encoder.default_prompt_name, *_PROMPT_NAMES))
        prompt = next(filter(None, own), _E5_PROMPT if _E5.search(name.lower()) else "")
    return encoder, prompt


def fingerprint(model: torch.nn.Module) -> str:
    """Of its weights, but for a pooler's, which are random where the folder has none."""
    digest = hashlib.sha256()
    for name, values in model.state_dict().items():
        if "pooler" not in name:
            digest.update(values.float().cpu().contiguous().numpy())
    return digest.hexdigest()


def cached(key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """A pretrained model's reading takes far longer than our fit, so it is done once for each key."""
    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
    path = Path(datasets.config.HF_DATASETS_CACHE, "teachers", f"{name}.npy")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, overwrite=True) as unfinished:
            np.save(unfinished, compute())
    return np.load(path)


def cached_reading(
    reader: str, identity: object, texts: list[str], read: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    """Read the texts in parts, each of which is `cached`. The messages on its progress name the `reader`."""

    def read_part(some: list[str], done: int) -> np.ndarray:
        logger.info(f"The {reader} has read {done:,} of {len(texts):,} texts.")
        return read(some)

    parts = []
    for start in range(0, len(texts), CACHED_TOGETHER):
        some = texts[start : start + CACHED_TOGETHER]
        parts.append(cached((identity, some), partial(read_part, some, start)))
    return np.concatenate(parts)
