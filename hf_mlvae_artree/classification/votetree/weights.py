"""A vote-tree's config, weights and tokenizer, without torch or transformers."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from ...configuration.names import FORMAT_VERSION
from ...configuration.votes import TAPS, VOTE_TREE
from ...text.flat_tokens import FlatTokenizer
from ...training.model_files import MODEL_FILES, TOKENIZER_FILES, naming_damage

_PREFIX = "model.encoder."
_LAYER = re.compile(r"\.(hidden|output|taps)\.")  # the tables stay as they were saved, since few of their rows are read


class VoteWeights(NamedTuple):
    """The config's fields as attributes, the weights by their names within the encoder, and the tokenizer."""

    config: Any
    arrays: dict[str, np.ndarray]
    tokenizer: FlatTokenizer

    @classmethod
    def open(cls, folder: Path) -> "VoteWeights | None":
        """Return None for anything but a vote-tree as we save it. The torch path opens or refuses all others."""
        with naming_damage(folder, ["config.json"]):
            config = json.loads((folder / "config.json").read_bytes())
        is_ours = config.get("encoder_type") == VOTE_TREE and config.get("format_version", 0) <= FORMAT_VERSION
        is_plain = config.get("dtype") in ("float32", "float16") and (folder / "model.safetensors").is_file()
        if not (is_ours and is_plain and config.get("token_kinds")):
            return None
        with naming_damage(folder, [*MODEL_FILES, *TOKENIZER_FILES]):
            arrays = {
                key.removeprefix(_PREFIX): values.astype(np.float32) if _LAYER.search(key) else values
                for key, values in load_file(folder / "model.safetensors").items()
            }
            settings = json.loads((folder / "tokenizer_config.json").read_bytes())
            tokenizer = FlatTokenizer(Tokenizer.from_file(str(folder / "tokenizer.json")), settings)
        if "model.embed_tokens.weight" not in arrays or settings.get("truncation_side", "right") != "right":
            return None
        # transformers leaves the names out where they are its default ones.
        count = len(arrays["votes.output.bias"])
        names = config.get("id2label") or {index: f"LABEL_{index}" for index in range(count)}
        config |= {"id2label": {int(index): label for index, label in names.items()}, "num_labels": count}
        return cls(SimpleNamespace(**{"problem_type": None} | config), arrays, tokenizer)

    @classmethod
    def of(cls, model: Any, tokenizer: FlatTokenizer) -> "VoteWeights":
        """A view of a float32 torch model on the CPU."""
        arrays = {key.removeprefix(_PREFIX): values.numpy() for key, values in model.state_dict().items()}
        return cls(model.config, arrays, tokenizer)

    def hidden(self, ids: np.ndarray, layer: str = "hidden") -> np.ndarray:
        """The tokens' vectors after a hidden layer."""
        vectors = self.arrays["model.embed_tokens.weight"][ids].astype(np.float32) * self.config.embedding_size**0.5
        return self._linear(layer, vectors).clip(min=0)

    def votes(self, ids: np.ndarray) -> np.ndarray:
        """(tokens, labels): each token's vote without its pairs."""
        return self._linear("votes.output", self.hidden(ids)) + self.arrays["votes.token_rows.weight"][ids]

    def taps(self, ids: np.ndarray) -> np.ndarray:
        """(tokens, taps and trust), for a model with factors."""
        taps = self._linear("scaler.taps", self.hidden(ids, "scaler.hidden"))
        if "scaler.grammar" in self.arrays:
            taps += self.arrays["scaler.grammar"][ids]
        return np.insert(taps, TAPS, self.arrays["scaler.trust"][ids], axis=1)

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.arrays[f"{name}.weight"].T + self.arrays[f"{name}.bias"]
