"""A saved vote-tree's files, read without torch or transformers."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from ..configuration.names import FORMAT_VERSION
from ..configuration.votes import VOTE_TREE
from ..starters import STARTERS, starter
from ..text.flat_tokens import FlatTokenizer
from ..training.model_files import naming_damage

_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_PREFIX = "model.encoder."


class VoteWeights(NamedTuple):
    """The config's fields, the weights by their names within the encoder, and the tokenizer."""

    config: SimpleNamespace
    arrays: dict[str, np.ndarray]
    tokenizer: FlatTokenizer

    @classmethod
    def find(cls, name: str, **hub: Any) -> "VoteWeights | None":
        """Nothing if this is anything but a vote-tree as we save it. The torch path opens or refuses all others."""
        if name in STARTERS and not Path(name).exists():
            name = starter(name)
        with naming_damage(name, _FILES[:1], hub):
            config = _json(name, "config.json", hub)
        is_ours = config.get("encoder_type") == VOTE_TREE and config.get("format_version", 0) <= FORMAT_VERSION
        if not (is_ours and config.get("token_kinds") and config.get("dtype") in ("float32", "float16")):
            return None
        with naming_damage(name, _FILES, hub):
            weights, settings = _fetch(name, "model.safetensors", hub), _json(name, "tokenizer_config.json", hub)
            path = _fetch(name, "tokenizer.json", hub)
            if weights is None or path is None or settings.get("truncation_side", "right") != "right":
                return None
            arrays = {key.removeprefix(_PREFIX): values for key, values in load_file(weights).items()}
            tokenizer = FlatTokenizer(Tokenizer.from_file(str(path)), settings)
        if "model.embed_tokens.weight" not in arrays:
            return None
        # transformers leaves the names out where they are its default ones.
        count = len(arrays["votes.output.bias"])
        names = config.get("id2label") or {index: f"LABEL_{index}" for index in range(count)}
        config |= {"id2label": {int(index): label for index, label in names.items()}, "num_labels": count}
        return cls(SimpleNamespace(**{"problem_type": None} | config), arrays, tokenizer)

    def linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        """Apply a layer, in float32."""
        return inputs @ self.arrays[f"{name}.weight"].T.astype(np.float32) + self.arrays[f"{name}.bias"]

    def token_values(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All that depends on a token alone: its vote, and its taps, of which there are none without factors."""
        vectors = self.arrays["model.embed_tokens.weight"][ids].astype(np.float32) * self.config.embedding_size**0.5
        votes = self.linear("votes.output", self.linear("hidden", vectors).clip(min=0))
        taps = vectors[:, :0]
        if self.config.use_factors:
            taps = self.linear("scaler.taps", self.linear("scaler.hidden", vectors).clip(min=0))
        return votes + self.arrays["votes.token_rows.weight"][ids], taps


def _json(name: str, file: str, hub: dict[str, Any]) -> dict[str, Any]:
    path = _fetch(name, file, hub)
    return {} if path is None else json.loads(path.read_bytes())


def _fetch(name: str, file: str, hub: dict[str, Any]) -> Path | None:
    if Path(name).exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        return Path(name, file) if Path(name, file).is_file() else None
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file, **hub))
    except OSError:
        return None
