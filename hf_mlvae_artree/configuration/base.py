"""What the configs of both families share: the saved format's version and the special token ids."""

import os
from collections.abc import Collection
from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .auto_classes import write_loader
from .names import FORMAT_VERSION

# The ids that `train_tokenizer` gives, so that a config needs only `vocab_size` to match its tokenizer.
PAD_ID, BOS_ID, EOS_ID, SENTENCE_END_ID = range(4)


class VersionedConfig(PreTrainedConfig):
    """A config that refuses to describe a model saved in a newer format."""

    auto_classes: ClassVar[dict[str, str]]  # the name of our class behind each Auto class

    format_version: int = 1
    vocab_size: int = 8000
    pad_token_id: int | None = PAD_ID
    bos_token_id: int | None = BOS_ID
    eos_token_id: int | None = EOS_ID
    sentence_end_token_ids: list[int] = field(default_factory=lambda: [SENTENCE_END_ID])

    def __post_init__(self, **kwargs: object) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model is saved in format {self.format_version}, and this version of hf-mlvae-artree reads "
                f"formats up to {FORMAT_VERSION}: upgrade the package."
            )
        for name in self.sub_configs:
            if isinstance(values := getattr(self, name), dict):
                setattr(self, name, AutoConfig.for_model(**values))
        super().__post_init__(**kwargs)

    def get_text_config(self, *args: object, **kwargs: object) -> PreTrainedConfig:
        """Not a part's: the vocabulary and special tokens that count are these."""
        return self

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        """Also write the module through which `trust_remote_code=True` finds this package."""
        folder = Path(save_directory)
        folder.mkdir(parents=True, exist_ok=True)
        self.auto_map = write_loader(folder, self.auto_classes)
        super().save_pretrained(save_directory, *args, **kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing. Otherwise saving would try to copy the package's source into the model's folder."""

    def _require_choice(self, name: str, choices: Collection[str]) -> None:
        if getattr(self, name) not in choices:
            raise ValueError(f"{name} is {getattr(self, name)!r}, but must be one of {', '.join(choices)}.")

    def _require_range(self, *names: str, low: float, high: float = float("inf")) -> None:
        for name in names:
            if not low <= getattr(self, name) < high:
                limit = f"at least {low}" + (f" and below {high}" if high < float("inf") else "")
                raise ValueError(f"{name} is {getattr(self, name)}, but must be {limit}.")
