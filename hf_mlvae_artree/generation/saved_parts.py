"""All that an ml-VAE's folder holds: the model, its tokenizers, the judge of styles and the counts of `score`."""

from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from transformers import PreTrainedConfig, PreTrainedTokenizerFast

from ..modeling.mlvae.models import MLVAEForCausalLM
from ..saved.loading import load, load_tokenizer
from ..saved.model_files import ENCODER_TOKENIZER, RECORD, SCORE_COUNTS, STYLE_JUDGE, naming_damage
from ..training.saving import replace_model
from .restyling.judges import StyleClassifier
from .scoring.counts import Counts


class SavedParts(NamedTuple):
    """A part that a model lacks is None."""

    model: MLVAEForCausalLM
    tokenizer: PreTrainedTokenizerFast
    encoder_tokenizer: PreTrainedTokenizerFast | None
    style_classifier: StyleClassifier | None
    counts: Counts | None

    @classmethod
    def load(cls, folder: Path, device: str | torch.device | None) -> "SavedParts":
        """Open a local folder."""
        model, tokenizer = load_whole_model(folder, device)
        encoder_tokenizer = load_tokenizer(folder, ENCODER_TOKENIZER) if model.model.has_own_tokenizer else None
        judge = StyleClassifier.load(folder / STYLE_JUDGE) if (folder / STYLE_JUDGE).is_dir() else None
        with naming_damage(folder, [SCORE_COUNTS]):
            counts = Counts.load(folder / SCORE_COUNTS) if (folder / SCORE_COUNTS).is_file() else None
        return cls(model, tokenizer, encoder_tokenizer, judge, counts)

    def save(self, folder: Path) -> None:
        """Replace the model in a folder as a whole. The folder's other files stay, and so does its run's record."""

        def write(staging: Path) -> None:
            self._write(staging)
            if (folder / RECORD).is_file():
                (staging / RECORD).write_bytes((folder / RECORD).read_bytes())

        replace_model(folder, write)

    def _write(self, folder: Path) -> None:
        """The judge and the counts are left out once what they were measured with has been dropped."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.encoder_tokenizer is not None and self.model.model.has_own_tokenizer:
            self.encoder_tokenizer.save_pretrained(folder / ENCODER_TOKENIZER)
        config, judge = self.model.config, self.style_classifier
        if judge and any(config.attributes.get(label) == saved for label, saved in judge.directions.items()):
            judge.save(folder / STYLE_JUDGE)
        if self.counts and config.score_limits:
            self.counts.save(folder / SCORE_COUNTS)


def load_whole_model(
    folder: Path, device: str | torch.device | None, **settings: object
) -> tuple[MLVAEForCausalLM, PreTrainedTokenizerFast]:
    """Open a model with the class that saved it, which may be a user's subclass, so that no weight is left behind."""
    with naming_damage(folder, ["config.json"]):
        (name, *_) = PreTrainedConfig.get_config_dict(folder)[0].get("architectures") or [MLVAEForCausalLM.__name__]
    model_class = _class_named(name, MLVAEForCausalLM)
    model, tokenizer = load(model_class or MLVAEForCausalLM, folder, device, None, **settings)
    left_behind = sorted(_saved_weights(folder) - model.state_dict().keys()) if model_class is None else []
    if left_behind:
        raise ValueError(
            f"{folder} was saved by the class {name}, and has weights that MLVAEForCausalLM would drop, such as "
            f"{left_behind[0]}. Define or import {name} before you open it."
        )
    return model, tokenizer


def _class_named(name: str, base: type[MLVAEForCausalLM]) -> type[MLVAEForCausalLM] | None:
    """`base`, or of the classes that derive from it the latest one, that has this name."""
    if base.__name__ == name:
        return base
    found = (_class_named(name, subclass) for subclass in reversed(base.__subclasses__()))
    return next(filter(None, found), None)


def _saved_weights(folder: Path) -> set[str]:
    names = set()
    for path in folder.glob("model*.safetensors"):
        with safe_open(path, "np") as weights:
            names.update(weights.keys())
    return names
