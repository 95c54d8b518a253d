"""The settings of `mlvae train`."""

from dataclasses import dataclass

from ...training.settings import Settings


@dataclass(frozen=True)
class MLVAESettings(Settings):
    """With what `--set` takes beside the fields of the config and of `TrainingArguments`."""

    kl_warmup: float = 0.0  # the share of the run over which the KL's weight rises from 0
    topic_steps: int | None = None  # of `start_from_topics`. By default by the size of the data and of the run.
    pretrained_rate: float | None = None  # the pretrained parts' share of the learning rate
    freeze_encoder: bool = False  # do not train a pretrained encoder
    softmax_stride: int | None = None  # training scores one in this many of the tokens that a batch lacks
    label_weight: float | None = None  # of the helper loss that makes the code carry the label
    match_weight: float | None = None  # of the loss that fits the code for search. By default 1 for ml-vae-p, else 0.
