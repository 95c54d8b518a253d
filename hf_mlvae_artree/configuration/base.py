"""What the configs of both families share: the saved format's version and the special token ids."""

from collections.abc import Collection
from dataclasses import field

from transformers import PreTrainedConfig

FORMAT_VERSION = 1

# The ids that `train_tokenizer` gives, so that a config needs only `vocab_size` to match its tokenizer.
PAD_ID, BOS_ID, EOS_ID, SENTENCE_END_ID = range(4)


class VersionedConfig(PreTrainedConfig):
    """A config that refuses to describe a model saved in a newer format."""

    format_version: int = FORMAT_VERSION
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
        super().__post_init__(**kwargs)

    def _require_choice(self, name: str, choices: Collection[str]) -> None:
        if getattr(self, name) not in choices:
            raise ValueError(f"{name} is {getattr(self, name)!r}, but must be one of {', '.join(choices)}.")

    def _require_range(self, *names: str, low: float, high: float = float("inf")) -> None:
        for name in names:
            if not low <= getattr(self, name) < high:
                limit = f"at least {low}" + (f" and below {high}" if high < float("inf") else "")
                raise ValueError(f"{name} is {getattr(self, name)}, but must be {limit}.")
