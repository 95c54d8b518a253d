"""The settings of `mlvae train`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...configuration.mlvae import MLVAEConfig
from ...training.settings import Settings


@dataclass(frozen=True)
class MLVAESettings(Settings):
    """With what `--set` takes beside the fields of the config and of `TrainingArguments`."""

    kl_warmup: float = 0.0  # the share of the run, or of each of its cycles, over which the KL's weight rises from 0
    kl_cycles: int = 1  # how many times it does so (Fu et al. 2019)
    encoder_steps: int = 0  # that train the encoder alone before each early step of the whole (He et al. 2019)
    topic_steps: int | None = None  # of `start_from_topics`. By default by the size of the data and of the run.
    pretrained_rate: float | None = None  # the pretrained parts' share of the learning rate
    freeze_encoder: bool = False  # do not train a pretrained encoder
    softmax_stride: int | None = None  # training scores one in this many of the tokens that a batch lacks
    label_weight: float | None = None  # of the helper loss that makes the code carry the label
    match_weight: float | None = None  # of the loss that fits the code for search. By default 1 for ml-vae-p, else 0.

    def __post_init__(self) -> None:
        if self.kl_cycles < 1:
            raise ValueError(f"kl_cycles is {self.kl_cycles}, but must be at least 1.")
        if self.kl_cycles > 1 and not self.kl_warmup:
            raise ValueError("kl_cycles repeats the KL's warm-up, so it needs a kl_warmup above 0, such as 0.5.")


def refuse_unused(given: Mapping[str, Any], config: MLVAEConfig, encoder_model: bool, decoder_model: bool) -> None:
    """Refuse a setting that would do nothing, since the model lacks the part that it is for.

    Switching off what is absent does no harm, and one set of widths may serve all the variants of a comparison.
    """
    variant = config.variant
    has_code = variant.latent is not None
    has_own_encoder = has_code and not encoder_model
    has_two_levels = has_own_encoder and config.sentence_encoder != "mean"
    has_topic_start = variant.is_gaussian and config.bow_weight > 0
    parts = [
        ("code", has_code, "bow_weight prefix_rate label_weight encoder_steps recase"),
        ("KL", variant.is_gaussian, "kl_weight free_bits kl_warmup kl_cycles"),
        ("adversary", has_code and not variant.is_gaussian, "adversarial_weight"),
        ("outlines", variant.has_outlines, "outline_size outline_kl_weight"),
        ("plan for each sentence", variant.plans_sentences, "carry_state"),
        ("topic model to start from", has_topic_start, "topic_steps match_weight"),
        ("encoder of its own", has_own_encoder, "sentence_encoder match_weight"),
        ("CNN", has_two_levels, "mean_path encoder_relu"),
        ("word LSTM", not decoder_model, "plan_skip carry_state dropout"),
        ("pretrained encoder", encoder_model, "freeze_encoder"),
        ("pretrained decoder", decoder_model, "scale_logits"),
        ("pretrained part", encoder_model or decoder_model, "pretrained_rate"),
    ]
    for part, is_present, settings in parts:
        unused = [name for name in settings.split() if given.get(name)]
        if unused and not is_present:
            raise ValueError(f"{unused[0]} cannot be set: this {config.vae_type} has no {part}.")
