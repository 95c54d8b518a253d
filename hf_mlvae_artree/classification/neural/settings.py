"""The settings of `artree train` that transformers checks: those of the config and of the steps."""

from dataclasses import dataclass

from ...configuration.artree import ARTreeConfig
from ...training.settings import Settings

OPTIMIZERS = ("adamw", "adam", "adadelta")

_ONLY_FOR_STEPS = {"dropout", "word_dropout", "label_smoothing"}  # of the config's fields


@dataclass(frozen=True)
class StepSettings(Settings):
    """With what `--set` takes beside the fields of the config and of `TrainingArguments`."""

    optimizer: str = "adamw"  # for adam and adadelta, weight_decay is an L2 penalty
    embedding_rate: float | None = None  # the embeddings' or backbone's share of the learning rate
    patience: int | None = None  # validations without a new best, after which the run ends

    @property
    def asks_for_steps(self) -> bool:
        """Whether a setting has an effect only under `Trainer`."""
        own = self.optimizer != StepSettings.optimizer or self.embedding_rate is not None or self.patience
        return bool(own or self.arguments or self.config.keys() & _ONLY_FOR_STEPS)

    def __post_init__(self) -> None:
        if self.optimizer not in OPTIMIZERS:
            raise ValueError(f"optimizer is {self.optimizer!r}, but must be one of {', '.join(OPTIMIZERS)}.")

    def check_config(self, encoder: str, has_pairs: bool) -> None:
        """Let the config refuse a new model's settings now. The number of class weights waits for the labels."""
        ARTreeConfig(**self.config | {"encoder_type": encoder, "sentence_pairs": has_pairs, "class_weights": None})
