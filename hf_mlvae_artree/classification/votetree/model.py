"""A vote-tree's config, weights and tokenizer, as they are saved, without torch or transformers."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from ...configuration.auto_classes import ARTREE_CLASSES, write_loader
from ...configuration.names import FORMAT_VERSION
from ...configuration.votes import LAYER_WEIGHTS, LEAST_STATE_LENGTH, TAPS, VOTE_TREE, VoteConstants, needed_format
from ...data.labels import Labels
from ...saved.model_files import MODEL_FILES, TOKENIZER_FILES, naming_damage
from ...text.word_pieces import save_tokenizer

EMBEDDINGS = "model.embed_tokens.weight"
_ENCODER = "model.encoder."  # is left off the names of the encoder's own weights
_CENTRE_FIELDS = 200  # from which their mean state stands for that of a usual text


@dataclass(frozen=True)
class VoteModel:
    """The NumPy twin of a saved `ARTreeForSequenceClassification`. A change makes a new one."""

    config: Any  # the fields of config.json, as attributes
    arrays: dict[str, np.ndarray]
    tokenizer: Tokenizer
    tokenizer_config: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, with_backbone: bool = True) -> "VoteModel | None":
        """Return None for anything but a vote-tree as we save it. The torch path opens or refuses all others."""
        with naming_damage(folder, ["config.json"]):
            config = json.loads((folder / "config.json").read_bytes())
        is_ours = config.get("encoder_type") == VOTE_TREE and config.get("format_version", 0) <= FORMAT_VERSION
        is_plain = config.get("dtype") in ("float32", "float16") and (folder / "model.safetensors").is_file()
        if not (is_ours and is_plain and config.get("token_kinds")):
            return None
        if config.get("backbone_config") and not with_backbone:
            return None
        with naming_damage(folder, [*MODEL_FILES, *TOKENIZER_FILES]):
            arrays = load_file(folder / "model.safetensors")
            tokenizer_config = json.loads((folder / "tokenizer_config.json").read_bytes())
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        if f"{_ENCODER}votes.base.weight" not in arrays or tokenizer_config.get("truncation_side", "right") != "right":
            return None
        return cls.from_saved(config, arrays, tokenizer, tokenizer_config)

    @classmethod
    def from_saved(
        cls,
        config: dict[str, Any],
        arrays: dict[str, np.ndarray],
        tokenizer: Tokenizer,
        tokenizer_config: dict[str, Any],
    ) -> "VoteModel":
        """From what the files hold."""
        arrays = {name.removeprefix(_ENCODER): values for name, values in arrays.items()}
        count = arrays["votes.base.weight"].shape[1]
        # transformers leaves the names out where they are its default ones.
        names = config.get("id2label") or {index: f"LABEL_{index}" for index in range(count)}
        config = {"problem_type": None, "backbone_config": None} | config
        config |= {"id2label": {int(index): name for index, name in names.items()}, "num_labels": count}
        return cls(SimpleNamespace(**config), arrays, tokenizer, tokenizer_config)

    @property
    def labels(self) -> Labels:
        """What it predicts."""
        return Labels.of_model(self.config)

    @property
    def constants(self) -> VoteConstants:
        """The numbers of its formula."""
        return VoteConstants.of(self.config)

    @property
    def has_backbone(self) -> bool:
        """Whether a frozen encoder reads its texts, which takes torch."""
        return self.config.backbone_config is not None

    def with_config(self, **fields: Any) -> "VoteModel":
        """With these fields of the config changed."""
        return replace(self, config=SimpleNamespace(**vars(self.config) | fields))

    def with_constants(self, **constants: Any) -> "VoteModel":
        """With these of its `VoteConstants` changed."""
        changed = self.constants._replace(**constants)
        return self if changed == self.constants else self.with_config(vote_constants=changed.as_setting())

    def with_arrays(self, arrays: dict[str, np.ndarray]) -> "VoteModel":
        """With these weights set."""
        return replace(self, arrays=self.arrays | arrays)

    def plus(self, changes: dict[str, np.ndarray], scale: float = 1.0) -> "VoteModel":
        """With these changes, times `scale`, added to its weights."""
        return self.with_arrays(
            {name: (self.arrays[name] + scale * change).astype(np.float32) for name, change in changes.items()}
        )

    def with_pairs(self, keys: np.ndarray) -> "VoteModel":
        """With a row of zeros for each of these pairs of tokens, unless it has one."""
        known = self.arrays["votes.pair_keys"]
        keys = np.union1d(known, keys).astype(np.int64)
        rows = np.zeros((len(keys), self.config.num_labels), np.float32)
        rows[np.searchsorted(keys, known)] = self.pair_rows
        arrays = {"votes.pair_keys": keys, "votes.pair_rows.weight": rows}
        return self.with_arrays(arrays).with_config(num_pairs=len(keys))

    @property
    def pair_rows(self) -> np.ndarray:
        """(pairs, labels)."""
        return self.arrays.get("votes.pair_rows.weight", np.zeros((0, self.config.num_labels), np.float32))

    def hidden(self, ids: np.ndarray, layer: str = "hidden") -> np.ndarray:
        """The tokens' vectors after a hidden layer."""
        vectors = self.arrays[EMBEDDINGS][ids].astype(np.float32) * self.config.embedding_size**0.5
        return self._linear(layer, vectors).clip(min=0)

    def votes(self, ids: np.ndarray) -> np.ndarray:
        """(tokens, labels): each token's vote without its pairs and its context."""
        return self._linear("votes.output", self.hidden(ids)) + self.arrays["votes.token_rows.weight"][ids]

    def taps(self, ids: np.ndarray) -> np.ndarray:
        """(tokens, taps and trust), for a model with factors."""
        taps = self._linear("scaler.taps", self.hidden(ids, "scaler.hidden"))
        if "scaler.grammar" in self.arrays:
            taps += self.arrays["scaler.grammar"][ids]
        return np.insert(taps, TAPS, self.arrays["scaler.trust"][ids], axis=1)

    def centred_on(self, states: np.ndarray) -> "VoteModel":
        """With the mean of these texts' states as the backbone's centre.

        That of a few is shrunk toward zero. Other texts would all lie to one side of it, and get the same label.
        """
        fields = states.reshape(-1, *states.shape[2:])
        fields = fields[~np.isnan(fields[:, 0, 0])]
        return self.with_arrays({"context.centre": fields.sum(0) / max(len(fields), _CENTRE_FIELDS)})

    def text_states(self, states: np.ndarray) -> np.ndarray:
        """From a backbone's mean states, (texts, fields, layers, width), to what the context's votes are linear in.

        Each is centred and of unit length. An empty field has NaN. `modeling/votetree/context.py` does this in torch.
        """
        centred = np.nan_to_num(states - self.arrays["context.centre"])
        units = centred / np.linalg.norm(centred, axis=3, keepdims=True).clip(min=LEAST_STATE_LENGTH)
        weights = np.outer(self.constants.field_weights, LAYER_WEIGHTS).astype(np.float32)
        return np.einsum("tflw,fl->tlw", units, weights).reshape(len(states), -1)

    def saved_config(self) -> dict[str, Any]:
        """What config.json is to hold."""
        config = {name: value for name, value in vars(self.config).items() if name != "num_labels"}
        return config | {
            "model_type": "artree",
            "architectures": ["ARTreeForSequenceClassification"],
            "dtype": "float32",
            "format_version": needed_format(self.config),
            "label2id": {name: index for index, name in self.config.id2label.items()},
        }

    def saved_arrays(self) -> dict[str, np.ndarray]:
        """The state dict of the torch class."""
        arrays = {}
        for name, values in self.arrays.items():
            if name == "votes.pair_rows.weight" and not len(values):
                continue  # torch has no such table without pairs
            kind = np.float32 if values.dtype.kind == "f" else values.dtype
            arrays[name if name.startswith("model.") else _ENCODER + name] = np.asarray(values, kind, order="C")
        return arrays

    def save_pretrained(self, folder: Path) -> None:
        """Write the files that `from_pretrained` and `AutoTokenizer` open."""
        config = self.saved_config() | {"auto_map": write_loader(folder, ARTREE_CLASSES)}
        (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", encoding="utf-8")
        save_tokenizer(self.tokenizer, self.tokenizer_config, folder)
        save_file(self.saved_arrays(), folder / "model.safetensors", {"format": "pt"})

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        weight, bias = (self.arrays[f"{name}.{part}"].astype(np.float32, copy=False) for part in ("weight", "bias"))
        return inputs @ weight.T + bias
